"""The public surface as lines of text, one for each thing that a user's program may rely on.

tests/surface/NAME.txt keeps the lines of each part. Run as a program, this adds the new ones.
"""

import inspect
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support import BUILD, ROOT, Fleet, run

FOLDER = ROOT / "tests/surface"
HEADERS = [*sorted(ROOT.glob("sdk/include/*.h")), *sorted(ROOT.glob("agent/modules/include/*.h"))]


def output(*command, text=True, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=text, check=True, **options).stdout


def flags(help_text):
    """Each flag, whether it takes a value, and each of its choices."""
    entry = r"^  (-\S.*|TELEMARK_\w+)(?:=\w+)?\n((?: {8}.*\n)*)"
    own = help_text.partition("\nOptions of every command, which")[0]
    for spellings, text in re.findall(entry, own, re.MULTILINE):
        value = " VALUE" if re.search(r"[^,] ", spellings) else ""
        listed = re.search(r" ([a-z]+(?:\|[a-z]+)+)$", spellings) or re.search(
            r"\b(?:[Oo]ne|[Aa]ny) of ([\w-]+(?:, [\w-]+)+)", " ".join(text.split())
        )
        choices = re.split(r"\||, ", listed[1]) if listed else []
        for flag in re.findall(r"(?:^|, )([-\w]+)", spellings):
            yield flag + value
            yield from (f"{flag} {choice}" for choice in choices)


def options(_):
    for program in ("telemark", "telemark-agent", "telemark-collector"):
        text = run(program, "--help").stdout
        common = list(flags(text))
        yield from (f"{program} {flag}" for flag in common)
        listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
        for command in re.findall(r"^  (\S+)", listed, re.MULTILINE):
            yield f"{program} {command}"
            own = flags(run(program, command, "--help").stdout)
            yield from (f"{program} {command} {flag}" for flag in own if flag not in common)


def sql(fleet):
    """Columns, hidden columns and arguments are numbered apart: each can grow at its end."""
    places = {}
    for row in fleet.collector().query("SELECT * FROM schema"):
        if row["column"] is None:
            yield f"{row['kind']} {row['name']}"
            continue
        role = row["role"]
        place = places[row["name"], role] = places.get((row["name"], role), 0) + 1
        yield f"{row['name']} {role} {place}: {row['column']} {row['type']}"


def decode_descriptors(path):
    """A FileDescriptorSet as nested dictionaries of lists."""
    command = ["--decode=google.protobuf.FileDescriptorSet", "google/protobuf/descriptor.proto"]
    stack = [{}]
    for line in (
        output("protoc", *command, input=path.read_bytes(), text=False).decode().split("\n")
    ):
        key, _, value = line.strip().partition(" ")
        if key == "}":
            stack.pop()
        elif value == "{":
            stack[-1].setdefault(key, []).append({})
            stack.append(stack[-1][key][-1])
        else:
            stack[-1][key.rstrip(":")] = value.strip('"')
    return stack[0]


def declarations(scope, prefix):
    for message in scope.get("message_type", []) + scope.get("nested_type", []):
        name = f"{prefix}.{message['name']}"
        for field in message.get("field", []):
            kind = field.get("type_name", field["type"].removeprefix("TYPE_").lower()).lstrip(".")
            label = "repeated " if field["label"] == "LABEL_REPEATED" else ""
            label += "oneof " if "oneof_index" in field else ""
            yield f"{name} {field['number']}: {label}{kind} {field['name']}"
        yield from declarations(message, name)
    for enum in scope.get("enum_type", []):
        yield from (f"{prefix}.{enum['name']} {v['number']}: {v['name']}" for v in enum["value"])
    for service in scope.get("service", []):
        for method in service["method"]:
            request, response = method["input_type"][1:], method["output_type"][1:]
            stream = "stream " if method.get("server_streaming") == "true" else ""
            yield f"{prefix}.{service['name']}/{method['name']}({request}) {stream}{response}"


def proto(_):
    for name in ("tmk_schema_proto", "tmk_rpc_wire", "tmk_rpc_services"):
        for file in decode_descriptors(BUILD / f"generated/{name}.bin")["file"]:
            yield from declarations(file, file["package"])


def abi(fleet):
    """What the library exports and the headers declare, as the compiler sees it."""
    library = BUILD / "lib/libtelemark.so"
    yield "soname " + re.search(r"SONAME +(\S+)", output("objdump", "-p", library))[1]
    symbols = output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    functions = [name.partition("@")[0] for name in symbols if name.startswith("tmk_")]
    source = "".join(f'#include "{header}"\n' for header in HEADERS)
    macros = output("gcc", "-E", "-dM", "-xc", "-", input=source)
    for name, parameters in re.findall(r"#define (TMK_\w*[A-Z0-9])\b(\(.*?\))?", macros):
        yield f"macro {name}" + re.sub(r"\w+", "_", parameters)
    source += "".join(f"__typeof__({name}) *exported_{name};\n" for name in functions)
    compiled = fleet.folder / "abi.o"
    flags = ["-g", "-fno-eliminate-unused-debug-types", "-c", "-o", compiled]
    output("gcc", *flags, "-xc", "-", input=source)
    yield from output("gdb", "-nx", "-batch", "-x", FOLDER / "types.gdb", compiled).splitlines()


def counters(_):
    return output(BUILD / "tests/surface/list-streams").splitlines()


def python(_):
    sys.path.insert(0, str(ROOT / "python"))
    import telemark

    def signature(name, function):
        yield name
        for place, parameter in enumerate(inspect.signature(function).parameters.values(), 1):
            where = "keyword" if parameter.kind >= parameter.KEYWORD_ONLY else place
            needed = parameter.default is parameter.empty
            yield f"{name} {where}: {parameter.name}{'' if needed else ', optional'}"

    for name in telemark.__all__:
        thing = getattr(telemark, name)
        if inspect.isfunction(thing):
            yield from signature(name, thing)
        else:
            yield name
            members = vars(thing) if inspect.isclass(thing) else []
            yield from (f"{name}.{member}" for member in members if not member.startswith("_"))


PARTS = {part.__name__: part for part in (options, sql, proto, abi, counters, python)}


def pinned(name):
    return set((FOLDER / f"{name}.txt").read_text().splitlines())


def by_number(line):
    return [int(word) if i % 2 else word for i, word in enumerate(re.split(r"(\d+)", line))]


if __name__ == "__main__":
    for name, part in PARTS.items():
        with tempfile.TemporaryDirectory(prefix="tmk-") as folder:
            started = Fleet(Path(folder))
            try:
                new = set(part(started)) - pinned(name)
            finally:
                started.close()
        lines = sorted(pinned(name) | new, key=by_number)
        (FOLDER / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
        print(f"{len(new)} new in tests/surface/{name}.txt")
