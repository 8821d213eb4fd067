// A control that failed says so in a banner.
import { explain } from "./api.js";
import { fill, h } from "./dom.js";

export const failureBanner = h("div", "banner");

/** Makes a listener for a control. A failure stays in view until it is dismissed.
 * @param {string} what failed, in words @param {() => Promise<unknown>} action */
export const control = (what, action) => async () => {
  fill(failureBanner);
  try {
    await action();
  } catch (error) {
    const dismiss = h("button", { click: () => fill(failureBanner) }, "Dismiss");
    fill(failureBanner, h("p", {}, h("strong", {}, `${what}. `), explain(error)), dismiss);
  }
};
