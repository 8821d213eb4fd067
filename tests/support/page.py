"""A page that `report` or `audit` wrote, read without a browser."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.ids, self.links = set(), "", set(), []
        self.transcripts = {}  # a run's id to its text, in the page's order
        self._run = None
        self.feed(text)

    @property
    def dead_links(self):
        """Those that lead nowhere once the page is alone."""
        return [link for link in self.links if link[:1] != "#" or link[1:] not in self.ids]

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        self.tags.add(tag)
        self.ids |= {named["id"]} if "id" in named else set()
        self.links += [named[name] for name in ("href", "src") if name in named]
        if named.get("class") == "run":
            self._run = named["id"].removeprefix("run-")
            self.transcripts[self._run] = ""
        if tag in ("dt", "dd"):
            self.handle_data("\n")

    def handle_endtag(self, tag):
        if tag == "details":
            self._run = None

    def handle_data(self, data):
        self.text += data
        if self._run:
            self.transcripts[self._run] += data
