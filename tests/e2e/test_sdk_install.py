"""libtelemark as an application gets it: installed, and found by pkg-config or CMake."""

import os
import re
import shlex
import subprocess

import pytest

from support import BUILD, PATIENCE, ROOT, environment

# A library that was built with sanitizers needs them in its users too, and the same compiler's.
SANITIZERS = re.search(r"^TMK_SANITIZE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
SANITIZE = [f"-fsanitize={SANITIZERS}"] if SANITIZERS else []
CC, CXX = ("clang", "clang++") if "fuzzer" in SANITIZERS else ("gcc", "g++")

COMPILERS = {"c": [CC, "-std=c99"], "cpp": [CXX, "-std=c++11", "-Wold-style-cast"]}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]

PROGRAM = """
#include <stdio.h>
#include <telemark_reader.h>

int main(int argc, char **argv)
{
    tmk_init_args args = TMK_INIT_TESTING;
    tmk_model *model;
    if (tmk_init(&args) != 0) return 1;
    {
        TMK_SPAN("db", "commit");
        TMK_SPAN_AS(span, "db", argv[0]);
        TMK_SPAN_ARGS(span, tmk_arg_int("rows", argc));
        TMK_INSTANT_ARGS("db", "checkpoint", tmk_arg_bool("full", true), tmk_arg_int("n", 1));
        TMK_INSTANT("db", "done");
        TMK_COUNTER("queue.depth", argc);
    }
    if (tmk_model_read(NULL, &model) != 0) return 1;
    printf("%s %s %s", tmk_model_span(model, 1)->name.text, tmk_model_event(model, 0)->name.text,
           tmk_model_counter(model, 0)->name.text);
    tmk_model_free(model);
    tmk_shutdown();
    return 0;
}
"""
OUTPUT = "commit checkpoint queue.depth"

TEMPORARIES = """
#include <stdio.h>
#include <telemark_reader.h>

static char text[] = "alive";
struct Text {
    Text() { text[0] = 'a'; }
    ~Text() { text[0] = 0; }
    const char *c_str() const { return text; }
};

int main()
{
    tmk_init_args args = TMK_INIT_TESTING;
    tmk_model *model;
    tmk_init(&args);
    {
        TMK_SPAN_AS(span, "db", "open");
        TMK_SPAN_ARGS(span, tmk_arg_int("try", 1), tmk_arg_string("path", Text().c_str()));
        TMK_INSTANT_ARGS("db", "opened", tmk_arg_string("path", Text().c_str()));
    }
    if (tmk_model_read(NULL, &model) != 0) return 1;
    printf("%s %s", tmk_model_span(model, 0)->args[1].value.string,
           tmk_model_event(model, 0)->args[0].value.string);
    tmk_model_free(model);
}
"""

PLUGIN = """
#include <telemark.h>
int work(void) { tmk_init(NULL); TMK_SPAN_AS(span, "plugin", "work"); return span != 0; }
"""

# A thread that recorded outlives the plug-in, and the process then forks.
HOST = """
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *use(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    printf("%d", ((int (*)(void))dlsym(plugin, "work"))());
    dlclose(plugin);
    printf("%d", dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, use, argv[argc - 1]);
        pthread_join(thread, NULL);
    }
    if (fork() == 0) _exit(0);
    usleep(300000); /* A thread that the plug-in left behind would wake by now. */
    return 0;
}
"""

# After its first record a thread may make no system call but exit.
SEALED = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <telemark.h>
#include <unistd.h>

int main(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0), /* Hosts with no vDSO. */
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {5, code};
    tmk_init(NULL);
    TMK_INSTANT("a", "first");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 2;
    for (int i = 0; i < 100000; i++) {
        TMK_SPAN_AS(span, "b", "span");
        TMK_SPAN_ARGS(span, tmk_arg_int("i", i));
        tmk_instant("c", "instant", NULL, 0);
        TMK_COUNTER("d.e", i);
    }
    syscall(SYS_exit_group, tmk_dropped(TMK_BACKEND_SYSTEM) == 0);
}
"""


def call(*command, **env):
    result = subprocess.run(
        command, env=environment(env), capture_output=True, text=True, timeout=PATIENCE
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", BUILD, "--component", "sdk", "--prefix", prefix)
    return next(prefix.rglob("libtelemark.so")).parent


def build(lib, source, text, linkage, *flags):
    """Compiles by pkg-config, and gives the result's path."""
    source.write_text(text)
    found = call("pkg-config", "--cflags", "--libs", "telemark", PKG_CONFIG_PATH=lib / "pkgconfig")
    link = [f"-Wl,-B{linkage}", *shlex.split(found), "-Wl,-Bdynamic", f"-Wl,-rpath,{lib}"]
    result = source.with_suffix(".out")
    call(*flags, *SANITIZE, source, *link, "-o", result)
    return result


def needed(path):
    return set(re.findall(r"\(NEEDED\).*\[(.*)\]", call("readelf", "-d", path)))


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
@pytest.mark.parametrize("language", COMPILERS)
def test_a_program_builds_by_pkg_config(lib, tmp_path, language, linkage):
    level = "-O0" if linkage == "static" else "-O2"
    source = tmp_path / f"main.{language}"
    program = build(lib, source, PROGRAM, linkage, *COMPILERS[language], *STRICT, level)
    assert call(program) == OUTPUT
    assert ("libtelemark.so.0" in needed(program)) == (linkage == "dynamic")


def test_temporaries_in_cpp_outlive_the_macro_that_reads_them(lib, tmp_path):
    program = build(lib, tmp_path / "main.cpp", TEMPORARIES, "dynamic", *COMPILERS["cpp"], *STRICT)
    assert call(program) == "alive alive"


def test_programs_build_by_the_cmake_package(lib, tmp_path):
    lines = [
        "cmake_minimum_required(VERSION 3.21)",
        "project(User C CXX)",
        "find_package(Telemark 0.1 REQUIRED)",
    ]
    programs = []
    for language in COMPILERS:
        (tmp_path / f"main.{language}").write_text(PROGRAM)
        for target in ("telemark", "telemark_static"):
            programs.append(name := f"{language}_{target}")
            lines.append(f"add_executable({name} main.{language})")
            lines.append(f"target_link_libraries({name} Telemark::{target})")
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    out, flags = tmp_path / "build", " ".join(SANITIZE)
    search = os.pathsep.join(map(str, lib.parents[:2]))
    configure = ("cmake", "-GNinja", "-S", tmp_path, "-B", out)
    call(*configure, CMAKE_PREFIX_PATH=search, CC=CC, CXX=CXX, CFLAGS=flags, CXXFLAGS=flags)
    call("cmake", "--build", out)
    assert [call(out / name) for name in programs] == [OUTPUT] * 4


def symbols(*arguments):
    listing = call("nm", "--defined-only", "--format=just-symbols", *arguments)
    return {name for name in listing.split() if not name.startswith("__odr_asan")}


def test_exactly_the_headers_functions_are_exported(lib):
    headers = "".join(path.read_text() for path in (ROOT / "sdk/include").iterdir())
    declared = set(re.findall(r"^TMK_API [^(]*\b(\w+)\(", headers, re.M))
    assert symbols("--dynamic", lib / "libtelemark.so") == declared
    static = symbols("--extern-only", lib / "libtelemark.a")
    assert declared <= static
    assert [name for name in static if not name.startswith("tmk_")] == []


def test_only_libc_is_needed(lib):
    expected = r"libc\.so|ld-linux" + (r"|lib\w+san\.so" if SANITIZE else "")
    assert [name for name in needed(lib / "libtelemark.so") if not re.match(expected, name)] == []


@pytest.mark.parametrize("linkage", ["dynamic", "static"])
def test_a_plugin_that_records_can_be_unloaded(lib, tmp_path, linkage):
    plugin = build(lib, tmp_path / "plugin.c", PLUGIN, linkage, CC, "-shared", "-fPIC")
    (tmp_path / "host.c").write_text(HOST)
    call(CC, *SANITIZE, tmp_path / "host.c", "-o", tmp_path / "host")
    assert call(tmp_path / "host", plugin, TELEMARK_SOCKET=tmp_path / "none") == "111111"


def test_recording_and_dropping_make_no_system_call(lib, tmp_path):
    program = build(lib, tmp_path / "sealed.c", SEALED, "static", CC, "-O2")
    call(program, TELEMARK_SOCKET=tmp_path / "none")
