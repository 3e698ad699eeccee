"""Reads GrCUDA's .nidl files into the signatures that the daemon takes.

file      = { "kernels" [ name { "::" name } ] block | "ckernels" block }
block     = "{" { name "(" [ parameter { "," parameter } ] ")" [ ":" "void" ] } "}"
parameter = name ":" [ ( "in" | "out" | "inout" ) "pointer" ] type
"""

import codecs
import re
from pathlib import Path

from ._elements import NAMES

TOKEN = re.compile(
    r"(?P<blank>\s+|//[^\n]*|/\*.*?\*/)|[A-Za-z_$][A-Za-z0-9_$]*|::|/\*|.", re.DOTALL
)
NAME = re.compile(r"[A-Za-z_$]")
DIRECTIONS = ("in", "out", "inout")
TYPES = {
    *("char", "char16", "char32", "wchar", "sll64", "ull64", "float", "double"),
    *("sint8", "sint16", "sint32", "sint64"),
    *NAMES.values(),
}


def decode_text(data: bytes) -> str:
    """Takes a file as editors save it. Other encodings do no harm within comments."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Parser:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tokens: list[tuple[str, int]] = []
        self.position = 0
        self.signatures: dict[str, str] = {}
        line = 1
        for match in TOKEN.finditer(decode_text(path.read_bytes())):
            if not match["blank"]:
                self.tokens.append((match[0], line))
            line += match[0].count("\n")
        self.tokens.append(("", self.tokens[-1][1] if self.tokens else 1))

    @property
    def token(self) -> str:
        return self.tokens[self.position][0]

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.path}:{self.tokens[self.position][1]}: {problem}")

    def unexpected(self, wanted: str) -> ValueError:
        if self.token == "/*":
            return self.error("this comment is never closed")
        found = repr(self.token) if self.token else "the end of the file"
        return self.error(f"expected {wanted}, but found {found}")

    def accept(self, *choices: str) -> str:
        token = self.token
        if token not in choices:
            return ""
        self.position += 1
        return token

    def expect(self, token: str, wanted: str = "") -> None:
        if not self.accept(token):
            raise self.unexpected(wanted or repr(token))

    def name(self, wanted: str) -> str:
        if not NAME.match(self.token):
            raise self.unexpected(wanted)
        return self.accept(self.token)

    def file(self) -> list[str]:
        while self.token:
            if self.token in ("hostfuncs", "chostfuncs"):
                raise self.error(f"grd runs only kernels, so it cannot bind {self.token}")
            scope = ""
            if not self.accept("ckernels"):
                self.expect("kernels", "'kernels' or 'ckernels'")
                if self.token != "{":
                    scope = self.name("a namespace or '{'") + "::"
                    while self.accept("::"):
                        scope += self.name("a namespace") + "::"
            self.expect("{")
            while not self.accept("}"):
                self.kernel(scope)
        if not self.signatures:
            raise self.error("the file lists no kernels")
        return list(self.signatures.values())

    def kernel(self, scope: str) -> None:
        if scope + self.token in self.signatures:
            raise self.error(f"{scope}{self.token} is listed twice")
        name = scope + self.name("a kernel's name or '}'")
        self.expect("(")
        parameters: list[str] = []
        while not self.accept(")"):
            if parameters:
                self.expect(",", "',' or ')'")
            parameters.append(self.parameter())
        if self.accept(":"):
            self.expect("void", "'void', since a kernel returns nothing")
        self.accept(";")
        self.signatures[name] = f"{name}({', '.join(parameters)})"

    def parameter(self) -> str:
        words = [self.name("a parameter's name") + ":"]
        self.expect(":")
        if direction := self.accept(*DIRECTIONS):
            words.append(direction)
            if self.token != "pointer":
                raise self.unexpected("'pointer'")
        is_pointer = self.accept("pointer")
        kind = self.accept(*TYPES, "void" if is_pointer else "struct")
        if not kind:
            raise self.unexpected("a type such as float or sint32")
        return " ".join(filter(None, [*words, is_pointer, kind]))


def read_signatures(path: Path) -> list[str]:
    return Parser(path).file()
