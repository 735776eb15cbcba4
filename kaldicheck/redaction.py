"""Hides passwords, tokens and keys in command lines and in lines of logs. No other module knows what a secret is.

A secret is told by its place: after a name such as `--password`, in a URL, or in a header. One that a command line or
an environment has shown is also hidden wherever else it turns up. The diagnosis works on the words as they were, since
a password may also be the name of a file; they are hidden as they go into a finding or a journal.
"""

import os
import re
from collections.abc import Iterable, Mapping

HIDDEN = "***"

# Parts of a secret's name. After a doubtful one, a recipe may just as well give a file, a symbol or a number.
_SURE = r"passw(?:or)?d|passphrase|sshpass|secret|(?:api|access|subscription)_?key|(?<![a-z])bearer"
_DOUBTFUL = r"token|(?<![a-z])(?:pass|(?<=\w_)pwd|auth|authorization|credentials?|cookie|pat|(?<=\w_)key)"
_ABOUT_A_SECRET = r"(?:^|_)(?:file|path|dir|type|list|table|name|id|len|length|size|url|sock|max|min|num)(?:_|$)"
_SIGNS_OF_A_NAME = ("pass", "secret", "key", "token", "pwd", "auth", "credential", "cookie", "_pat", "-pat", "bearer")

# Each pattern follows the words of which a text must have one, which spares most text the search. A null byte parts the
# words of a command line, and the last group that matches is the secret.
_PLACES = (
    (
        ("authorization", "cookie", "key", "token", "secret", "auth"),
        r"(?i)(?<![\w/.-])(?:(?:proxy-)?authorization|cookie|apikey|[\w-]{1,40}-(?:key|token|secret|auth))[\"']?: *"
        r"[\"']?(?:(?:bearer|basic|token) +)?([^\s\0'\"][^\n\0'\"]*)",
    ),
    (("bearer",), r"\bBearer +([\w.~+/=-]{8,})"),
    (("://",), r"://[^\s\0/:@]*:([^\s\0/]+)@|\bhttps?://([\w-]{20,})@|hooks\.slack\.com/services/([\w/]+)"),
    (
        ("://",),
        r"(?i)[?&](?:[\w-]{0,30}(?:signature|credential|token|secret|password|key|keyid)|sig|auth|policy)="
        r"([^\s\0&'\"|]+)",
    ),
    (
        ("curl",),
        r"\bcurl\b[^|\n]{0,2000}?[ \0](?:-[a-zA-Z]*[uU][ \0]?|--(?:proxy-)?user[ \0=])"
        r"(?:(?<=\0)[^\0:]*:([^\0]+)|[\"'][^\s:'\"]*:([^\n'\"]+)|[^\s:]*:([^\s\0]+))",
    ),
    (("sshpass", "mysql"), r"\b(?:sshpass[ \0]-p[ \0]?|mysql\w*(?:[ \0][^|\n]{0,200}?)?[ \0]-p)[\"']?([^\s\0'\"]+)"),
    (
        ("hf_", "ghp_", "github_pat_", "glpat-", "xoxb-", "eyj"),
        r"\b(hf_[A-Za-z]{30,}|(?:ghp_|github_pat_|glpat-|xoxb-)[\w-]{20,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]+)",
    ),
    (
        _SIGNS_OF_A_NAME,
        rf"(?i)(?<![\w./-])(?P<name>(?P<option>-)?(?=[\w.-]{{0,60}}(?:{'|'.join(_SIGNS_OF_A_NAME)}))[\w.-]{{1,80}})"
        r"""(?:=|["']: ?|: (?=\S+$)|(?(option) +(?!-)|(?!)))(?:'([^'\n\0]+)'|"([^"\n\0]+)"|([^\s\0'"|&;,)]+))""",
    ),
)
_NO_SECRET = r"(?i:true|false|none|null|yes|no)|\$(?:[A-Z_][A-Z\d_]*|[{(].*)|`.*|\*+|<.*>"
_FILE_NAME = r"[~.]*/.*|.*\.[a-z]{2,5}|[a-z][a-z\d_.-]*/[\w./-]*"
_KEY_WITH_A_SLASH = r"(?=.*\d)(?=.*[A-Z])[A-Za-z\d+/]{40}"  # as one in 64 of AWS's starts
_PLAIN_WORD = r"[a-z_]+|[A-Z_]+"
_SHORTEST_DOUBTFUL, _SHORTEST_LEARNT, _LONGEST_WORD = 8, 6, 14
_MAX_LEARNT = 100  # of the first, and again of the latest
_MAX_VARIABLES = 20_000


class Secrets:
    """Any thread may use it."""

    def __init__(self) -> None:
        self.values: tuple[str, ...] = ()  # the oldest first
        self._knows_own_environment = False

    def learn(self, values: Iterable[str]) -> None:
        if new := [value for value in values if len(value) >= _SHORTEST_LEARNT and value not in self.values]:
            first, later = self.values[:_MAX_LEARNT], (*self.values[_MAX_LEARNT:], *new)
            self.values = (*first, *later[-_MAX_LEARNT:])

    def hidden_in(self, text: str) -> str:
        return self._without_learnt(_hidden_by_place(text, []))

    def hidden_in_words(self, words: list[str]) -> list[str]:
        """The same list if it has no secret."""
        hidden = self._without_learnt(self.learn_from_words(words))
        return words if hidden == "\0".join(words) else hidden.split("\0")

    def learn_from_words(self, words: list[str]) -> str:
        """Returns them joined by null bytes, without what their places give away."""
        line = "\0".join(words)
        found: list[str] = []
        has_name = any(map(line.lower().__contains__, _SIGNS_OF_A_NAME))
        hidden = _hidden_by_place("\0".join(_hidden_values(words, found)) if has_name else line, found)
        self.learn(found)
        return hidden

    def _without_learnt(self, text: str) -> str:
        if not self._knows_own_environment:
            self._knows_own_environment = True
            self.learn(secrets_in(os.environ))
        for value in sorted((value for value in self.values if value in text), key=len, reverse=True):
            # A password such as "speech" is no reason to spoil data/speech/text.
            alone = rf"(?<![\w/.-]){re.escape(value)}(?![\w/-]|\.\w)"
            is_plain = len(value) < _LONGEST_WORD and value.isalpha() and value.islower()
            text = re.sub(alone, HIDDEN, text) if is_plain else text.replace(value, HIDDEN)
        return text


SECRETS = Secrets()


class Environments:
    """Finds the secrets that a job's scripts export. Nearly all of each environment has been seen before."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def new_secrets(self, environ: bytes) -> list[str]:
        """`environ` is as /proc gives it."""
        new = set(environ.split(b"\0")) - self._seen
        if len(self._seen) > _MAX_VARIABLES:
            self._seen.clear()
        self._seen |= new
        return secrets_in(dict(os.fsdecode(entry).partition("=")[::2] for entry in new))


def secrets_in(environ: Mapping[str, str]) -> list[str]:
    found = [value for name, value in environ.items() if _is_secret(name, value)]
    for value in environ.values():
        if "@" in value or ": " in value:  # a URL with a password, or a header
            _hidden_by_place(value, found, _PLACES[:3])
    return found


def _is_secret(name: str, value: str) -> bool:
    """A variable in capitals may have the telling part anywhere in its name, and any value but a file's name."""
    if not (value and any(map(name.lower().__contains__, _SIGNS_OF_A_NAME))):
        return False
    is_variable, name = name.isupper(), name.lower().lstrip("-").replace("-", "_").replace(".", "_")
    end = "(?:_|$)" if is_variable else "$"
    if re.search(_ABOUT_A_SECRET, name) or re.fullmatch(_NO_SECRET, value):
        return False
    if re.search(rf"(?:{_SURE}){end}", name):
        return not value.startswith(("/", "./", "../", "~/")) or bool(re.fullmatch(_KEY_WITH_A_SLASH, value))
    if not re.search(rf"(?:{_DOUBTFUL}){end}", name) or re.fullmatch(_FILE_NAME, value):
        return False
    if is_variable and "key" not in name:
        return True
    is_telling = len(value) >= _SHORTEST_DOUBTFUL and " " not in value and not value.isdigit()
    return is_telling and not (re.fullmatch(_PLAIN_WORD, value) and len(value) < _LONGEST_WORD)


def _hidden_values(words: list[str], found: list[str]) -> Iterable[str]:
    """In a list of words the end of a value is known, even if it has spaces."""
    for before, word in zip(["", *words], words, strict=False):
        name, _, value = word.partition("=")
        if before.startswith("-") and "=" not in before and not word.startswith("--") and _is_secret(before, word):
            found.append(word)
            yield HIDDEN
        elif not re.fullmatch(r"-\w*c", before) and re.fullmatch(r"[\w.+-]+", name) and _is_secret(name, value):
            found.append(value)
            yield f"{name}={HIDDEN}"
        else:
            yield word


def _hidden_by_place(text: str, found: list[str], places: Iterable[tuple[tuple[str, ...], str]] = _PLACES) -> str:
    def hide(match: re.Match[str]) -> str:
        group = match.lastindex or 0
        name, value = match.groupdict().get("name"), match[group]
        if not _is_secret(name, value) if name else re.fullmatch(_NO_SECRET, value):
            return match[0]
        if not match[0].startswith(("?", "&")):  # each of a million URLs may have a signature of its own
            found.append(value if name else value.rpartition(" ")[2])  # a header may start with a scheme
        return match.string[match.start() : match.start(group)] + HIDDEN + match.string[match.end(group) : match.end()]

    has = text.lower().__contains__
    for signs, pattern in places:
        if any(map(has, signs)):
            text = re.sub(pattern, hide, text, flags=re.MULTILINE)
    return text
