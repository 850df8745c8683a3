"""What GitHub would make of a comment or a log, and text that tries to make it do more."""

import re
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

AWKWARD = [
    *("@octocat", "@org/team", "#12", "GH-12", "org/repo#12", "deadbeef12", "abcdefa", "1234567", ":smile:"),
    *("https://example.invalid/a", "www.example.invalid", "me@example.invalid", "[a](b)", "![a](b)", "[^1]"),
    *("<img src=x>", "<script>document.title=1</script>", "</details>", "</code>", "<!--", "&lt;", '"><b>'),
    *("**a**", "__init__", "~a~", "$a$", "# a", "> [!NOTE]", "- [x] a", "1. a", "---", "===", "    a"),
    *("`", "``", "```", "` `", "|", "\\", "\\|", "\\`", "{{ 1 }}", " ", "", "word", "12", "(", ")", ":", "."),
    *("\n", "\n\n", "\r", "\t", "\x00", "\x1b[2J", "\x85", "\u2028", "\u202e", "\ud800", "é漢😀"),
    *("::error::x", "\n::add-mask::x", "##[error]x", "%0A::error::x"),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=6).map("".join)


def seeded(examples):
    return settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples,
        suppress_health_check=list(HealthCheck),
    )


# What GitHub's own filters act on after cmark-gfm, outside code.
_LIVE = re.compile(r"@|#|GH-\d|\$|:[\w+-]+:|\b[0-9a-f]{7,40}\b|://|\bwww\.", re.IGNORECASE)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.attributes, self.prose, self.text, self.open = [], [], set(), "", "", []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.attributes |= {name for name, _ in attributes}
        self.prose += " "
        if tag not in ("br", "meta"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        self.prose += "" if "code" in self.open else data

    @property
    def live(self):
        return _LIVE.findall(self.prose)


def github(markdown):
    markdown = markdown.encode(errors="replace").decode()
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return Page(cmarkgfm.github_flavored_markdown_to_html(markdown, options=options))


def commands(log):
    """The lines that GitHub's runner would obey."""
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]
