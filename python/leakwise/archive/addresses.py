"""Taking URLs apart, and keeping their passwords and signatures out of all that is stored or shown."""

import hashlib
import re
from urllib.parse import unquote

PACKAGES = ("zip", "tar")

# The first form also catches a password with a raw / or ?, which no library parses and every error would quote.
_LOGIN = re.compile(
    r"""(?<!zip)(?<!tar)(?<!file)://
    (?P<login> [^/?\#:]* : (?!\d*(?:[/?\#]|$)) [^@]* (?:@[^/@]*)* | [^/?\#]* ) @""",
    re.VERBOSE,
)
_URL_IN_TEXT = re.compile(r"""\w+://[^\s"<>]*[^\s'"<>).,:]""")
# Parts of a query that name the file, and so are shown.
_NAMING_PARAMETERS = {"id", "file", "filename", "name", "path", "versionid"}
# Parts that change whenever access is granted anew: those of S3, Google, Azure and CloudFront, and the usual words.
_ACCESS_PARAMETER = re.compile(
    r"x-(amz|goog)-.*|s[eprtv]|spr|sk(oid|tid|[tesv])|.*(signature|token|secret|password|expires|accessid|keyid).*"
    r"|sig|api_?key|auth|policy|key-pair-id"
)


def is_url(name: str) -> bool:
    return "://" in name


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def split_package(url: str) -> tuple[str, str, str]:
    """Protocol, member and outer file of a URL such as "zip://a.wav::b.zip". Other URLs have no outer file."""
    protocol, _, rest = url.partition("://")
    member, _, outer = rest.partition("::") if protocol in PACKAGES else (rest, "", "")
    return protocol, member, outer


def origin(url: str) -> str:
    """The start of `url`, up to the end of its host."""
    scheme, mark, rest = url.rpartition("://")
    return scheme + mark + rest.partition("/")[0]


def public(url: str) -> str:
    """`url` without its login, and without all of its query that does not name the file.

    >>> public("zip://a.wav::https://ann:secret@example.org/get?id=7&sig=secret")
    'zip://a.wav::https://example.org/get?id=7'
    """
    bare, _, parameters = _take_apart(url)
    shown = "&".join(parameter for parameter in parameters if _name(parameter) in _NAMING_PARAMETERS)
    return f"{bare}?{shown}" if shown else bare


def hidden_mark(url: str) -> str:
    """Tells apart URLs that are the same in public, and outlasts a new password or signature. Else empty."""
    if public(url) == url:
        return ""
    _, login, parameters = _take_apart(url)
    user, has_password, _ = login.partition(":")
    lasting = [parameter for parameter in parameters if not _ACCESS_PARAMETER.fullmatch(_name(parameter))]
    return hashlib.sha256(ascii((user if has_password else "", lasting)).encode()).hexdigest()[:16]


def inner_name(url: str) -> str:
    """The part of a URL that bears the recording's extension and clock time."""
    _, member, outer = split_package(url)
    if outer:
        return member
    bare = _take_apart(url)[0].rpartition("::")[2]
    name = bare.partition("://")[2]
    return unquote(name) if is_web(bare) else name


def has_unreadable_login(url: str) -> bool:
    return any(mark in _take_apart(url)[1] for mark in ("/", "?", "#", "::", "[", "]"))


def without_secrets(text: str, url: str = "") -> str:
    """A message, with every URL in it made public. What is hidden of `url` goes wherever it stands."""
    if is_url(url) and public(url) != url:
        _, login, parameters = _take_apart(url)
        text = text.replace(url, public(url))
        secrets = [parameter for parameter in parameters if _name(parameter) not in _NAMING_PARAMETERS]
        text = _URL_IN_TEXT.sub(lambda match: public(match[0]), text)
        for secret in (login, login.partition(":")[2], *secrets):
            text = text.replace(secret, "...") if len(secret) > 3 else text
    return _URL_IN_TEXT.sub(lambda match: public(match[0]), text) if "://" in text else text


def _take_apart(url: str) -> tuple[str, str, list[str]]:
    """The bare address, the login, and the parameters of the query."""
    login = ""
    match = _LOGIN.search(url)
    # Elsewhere than on the web, a name without a password is an account or a container.
    if match and (":" in match["login"] or url[: match.start()].endswith(("http", "https"))):
        login, url = match["login"], url[: match.start("login")] + url[match.end() :]
    chain, link, last = url.rpartition("::")
    if not is_url(last):
        return url, login, []
    address, _, query = (last.partition("#")[0] if is_web(last) else last).partition("?")
    if not is_web(last) and "=" not in query:
        return url, login, []  # The ? is a wildcard, or part of a name.
    return chain + link + address, login, [parameter for parameter in query.split("&") if parameter]


def _name(parameter: str) -> str:
    return parameter.partition("=")[0].lower()
