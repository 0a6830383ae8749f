//! The tools that check each access of a program on the host. The library is built for neither.

use std::process::Command;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checker {
    Sanitizer,
    Valgrind,
}

impl Checker {
    /// GCC, since Debian's clang comes without the sanitizer's runtime.
    pub(super) fn compiler(self) -> Command {
        let mut gcc = Command::new("gcc");
        gcc.args(["-g", "-DIS_CHECKED=1"]);
        gcc.args((self == Self::Sanitizer).then_some("-fsanitize=address"));
        gcc
    }

    pub(super) fn launcher(self) -> Command {
        let mut env = Command::new("env");
        match self {
            // The leak check needs `ptrace`, which many containers forbid. Under either, a trace of each `malloc` is slow.
            Self::Sanitizer => env.arg("ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0"),
            Self::Valgrind => env
                .args(["valgrind", "-q", "--error-exitcode=1", "--exit-on-first-error=yes"])
                .arg("--keep-stacktraces=none"),
        };
        env
    }
}
