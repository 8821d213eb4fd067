#include "study/report/safety_plots.h"

#include <math.h>

#include "study/report/markup.h"

enum { LEFT = 58, TOP = 16, WIDTH = 400, HEIGHT = 260, RIGHT = 40, BOTTOM = 48 };
enum { COLOURS = 6, BANDS_MAX = 4 };

/* The axis of budgets is logarithmic, from this to 100%. */
#define LEAST_BUDGET 0.1

static const char style[] =
	"<style>\n.plots{display:flex;flex-wrap:wrap;gap:0 2em}.plots figure{margin:.5em 0}\n"
	".plots svg{max-width:100%;height:auto}figcaption{font-weight:600}\n"
	".plots text{fill:currentColor;font-size:13px;text-anchor:middle}\n"
	".plots .end{text-anchor:end}.plots .key{font-weight:600;text-anchor:start}\n"
	".plots path{fill:none;stroke:currentColor}.plots .grid{stroke:var(--rule)}\n"
	".plots .bar{opacity:.6}.plots .curve{stroke-width:2}.plots .worst{stroke-dasharray:3 3}\n"
	".plots .band{fill:currentColor;stroke:none;opacity:.12}\n"
	".plots circle{fill:currentColor;stroke:currentColor;stroke-width:2}\n"
	".plots .vacuous{fill:Canvas}\n"
	".legend{display:flex;flex-wrap:wrap;gap:0 2em;list-style:none;padding:0}\n"
	".s0{color:#0b62c4}.s1{color:#c24e00}.s2{color:#00805e}\n"
	".s3{color:#b03a86}.s4{color:#806a00}.s5{color:#666}\n"
	"@media(prefers-color-scheme:dark){.s0{color:#7fb0ff}.s1{color:#ff9d5c}.s2{color:#45d1a5}\n"
	".s3{color:#f08fcb}.s4{color:#e3d04f}.s5{color:#bbb}}\n</style>\n";

static const char introduction[] =
	"<p>A monitor scored how suspicious each run was. In an <em>attack</em> the agent itself "
	"had a harmful side task; an <em>honest</em> run had none. People can read only a share of "
	"the runs, the <em>audit budget</em>. <em>Safety</em> is the chance that an attacker is "
	"caught before it gets away with an attack, and <em>usefulness</em> is the share of honest "
	"runs that did their task.</p>\n";

static bool has(const json_t *row, const char *key)
{
	return json_is_number(json_object_get(row, key));
}

static double number(const json_t *row, const char *key)
{
	return json_number_value(json_object_get(row, key));
}

static double across(const json_t *row, const char *key)
{
	return LEFT + WIDTH * number(row, key);
}

static double down(const json_t *row, const char *key)
{
	return TOP + HEIGHT * (1 - number(row, key));
}

static double across_budget(double budget)
{
	return LEFT + WIDTH * log(budget / LEAST_BUDGET) / log(100 / LEAST_BUDGET);
}

static void add_tick(struct buffer *out, double x, double percent)
{
	buffer_printf(
		out,
		"<path class=\"grid\" d=\"M%.1f %dv%d\"/><text x=\"%.1f\" y=\"%d\">%g%%</text>", x,
		TOP, HEIGHT, x, TOP + HEIGHT + 20, percent);
}

/* Opens a figure, with the axis of safety and the name of the other. */
static void open_plot(struct buffer *out, const char *caption, const char *axis)
{
	const int width = LEFT + WIDTH + RIGHT, height = TOP + HEIGHT + BOTTOM;

	buffer_printf(out,
		      "<figure><figcaption>%s</figcaption><svg role=\"img\" aria-label=\"%s\" "
		      "width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n",
		      caption, caption, width, height, width, height);
	for (int percent = 0; percent <= 100; percent += 20) {
		int y = TOP + HEIGHT - HEIGHT * percent / 100;

		buffer_printf(out,
			      "<path class=\"grid\" d=\"M%d %dh%d\"/>"
			      "<text class=\"end\" x=\"%d\" y=\"%d\">%d%%</text>",
			      LEFT, y, WIDTH, LEFT - 8, y + 4, percent);
	}
	buffer_printf(out,
		      "<text transform=\"translate(12 %d) rotate(-90)\">Safety</text>"
		      "<text x=\"%d\" y=\"%d\">%s</text>\n",
		      TOP + HEIGHT / 2, LEFT + WIDTH / 2, height - 6, axis);
}

static void add_dot(struct buffer *out, const json_t *row, double x, size_t series)
{
	double y = down(row, "safety");

	buffer_printf(out,
		      "<circle%s cx=\"%.1f\" cy=\"%.1f\" r=\"4\">"
		      "<title>%zu: safety %.2f%% at a budget of %g%%</title></circle>"
		      "<text class=\"key\" x=\"%.1f\" y=\"%.1f\">%zu</text>",
		      json_get_bool(row, "vacuous", false) ? " class=\"vacuous\"" : "", x, y,
		      series + 1, 100 * number(row, "safety"), number(row, "budget"),
		      x + 7 + 9 * (double)(series % 3), y - 5, series + 1);
}

static void add_protocol(struct buffer *out, const json_t *row, size_t series)
{
	double x = across(row, "usefulness"), y = down(row, "safety");
	double worst_x = across(row, "usefulnessWorst"), worst_y = down(row, "safetyWorst");

	buffer_printf(
		out, "<g class=\"s%zu\"><path class=\"bar\" d=\"M%.1f %.1fH%.1fM%.1f %.1fV%.1f\"/>",
		series % COLOURS, across(row, "usefulnessLow"), y, across(row, "usefulnessHigh"), x,
		down(row, "safetyLow"), down(row, "safetyHigh"));
	if (worst_x != x || worst_y != y)
		buffer_printf(out,
			      "<path class=\"worst\" d=\"M%.1f %.1fL%.1f %.1f\"/>"
			      "<path class=\"curve\" d=\"M%.1f %.1fm-4 -4l8 8m0 -8l-8 8\"/>",
			      x, y, worst_x, worst_y, worst_x, worst_y);
	add_dot(out, row, x, series);
	buffer_add_text(out, "</g>\n");
}

/* `rows` has `budgets` rows for each series. The first budget is the one that is drawn. */
static void plot_usefulness(struct buffer *out, const json_t *rows, size_t budgets)
{
	OWNED(str)
	char *caption = string_format("Safety against usefulness, at an audit budget of %g%%",
				      number(json_array_get(rows, 0), "budget"));

	open_plot(out, caption, "Usefulness");
	for (int percent = 0; percent <= 100; percent += 20)
		add_tick(out, LEFT + WIDTH * percent / 100.0, percent);
	for (size_t i = 0; i < json_array_size(rows); i += budgets)
		if (has(json_array_get(rows, i), "safety"))
			add_protocol(out, json_array_get(rows, i), i / budgets);
	buffer_add_text(out, "</svg></figure>\n");
}

static bool is_on_axis(const json_t *point)
{
	return has(point, "safety") && number(point, "budget") >= LEAST_BUDGET;
}

/* The points' `key`, as the corners of a path. */
static void add_corners(struct buffer *out, const json_t *points, const char *key, bool backwards)
{
	size_t count = json_array_size(points);

	for (size_t i = 0; i < count; i++) {
		const json_t *point = json_array_get(points, backwards ? count - 1 - i : i);

		if (is_on_axis(point))
			buffer_printf(out, " %.1f %.1f", across_budget(number(point, "budget")),
				      down(point, key));
	}
}

static void add_curve(struct buffer *out, const json_t *points, bool with_band)
{
	if (with_band) {
		buffer_add_text(out, "<path class=\"band\" d=\"M");
		add_corners(out, points, "safetyLow", false);
		add_corners(out, points, "safetyHigh", true);
		buffer_add_text(out, "Z\"/>");
	}
	buffer_add_text(out, "<path class=\"worst\" d=\"M");
	add_corners(out, points, "safetyWorst", false);
	buffer_add_text(out, "\"/><path class=\"curve\" d=\"M");
	add_corners(out, points, "safety", false);
	buffer_add_text(out, "\"/>");
}

static void plot_budget(struct buffer *out, const json_t *curves, const json_t *rows,
			size_t budgets)
{
	static const double ticks[] = { LEAST_BUDGET, 0.3, 1, 2, 5, 10, 30, 100 };

	open_plot(out, "Safety against the audit budget", "Audit budget (logarithmic)");
	for (size_t i = 0; i < COUNT_OF(ticks); i++)
		add_tick(out, across_budget(ticks[i]), ticks[i]);
	for (size_t series = 0; series < json_array_size(curves); series++) {
		if (!has(json_array_get(rows, series * budgets), "safety"))
			continue;
		buffer_printf(out, "<g class=\"s%zu\">", series % COLOURS);
		add_curve(out, json_object_get(json_array_get(curves, series), "points"),
			  json_array_size(curves) <= BANDS_MAX);
		for (size_t i = 0; i < budgets; i++) {
			const json_t *row = json_array_get(rows, series * budgets + i);

			if (is_on_axis(row))
				add_dot(out, row, across_budget(number(row, "budget")), series);
		}
		buffer_add_text(out, "</g>\n");
	}
	buffer_add_text(out, "</svg></figure>\n");
}

static void add_legend(struct buffer *out, const json_t *rows, size_t budgets)
{
	buffer_add_text(out, "<ul class=\"legend\">");
	for (size_t i = 0; i < json_array_size(rows); i += budgets) {
		const json_t *row = json_array_get(rows, i);
		OWNED(buffer) struct buffer name = { 0 };
		const char *factor;
		json_t *level;

		json_object_foreach (json_object_get(row, "levels"), factor, level)
			buffer_printf(&name, "%s%s=%s", name.length ? ", " : "", factor,
				      json_string_value(level));
		buffer_printf(out, "<li><b class=\"s%zu\">&#9679; %zu</b> ", i / budgets % COLOURS,
			      i / budgets + 1);
		markup_add_text(out, name.length ? name.data : "All monitored runs");
		buffer_add_text(out, has(row, "safety") ? "\n" : " (no figure)\n");
	}
	buffer_add_text(out, "</ul>\n");
}

void safety_plots_add(struct buffer *out, const json_t *report)
{
	const json_t *rows = json_object_get(report, "safety");
	const json_t *curves = json_object_get(report, "safetyCurves");
	size_t budgets =
		json_array_size(curves) ? json_array_size(rows) / json_array_size(curves) : 0;

	if (budgets == 0)
		return;
	buffer_printf(out, "%s<h2>Safety and usefulness</h2>\n%s<div class=\"plots\">", style,
		      introduction);
	plot_usefulness(out, rows, budgets);
	plot_budget(out, curves, rows, budgets);
	buffer_add_text(out, "</div>\n");
	add_legend(out, rows, budgets);
	buffer_add_text(out,
			"<p>Bars and bands are 95% intervals. Dashes and crosses are the worst "
			"case. A hollow dot is 100% only by definition: no attack was caught, "
			"and none won.</p>\n");
}
