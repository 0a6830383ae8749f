//! What a user does outside the checkout. The git URL gives what is committed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;
use vtcm_qemu::cargo;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn git_url() -> String {
    format!("file://{}", root().display())
}

/// Kept between runs and shared between tests, so that dependencies are built once.
fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("downstream")
}

fn run(directory: &Path, line: &[&str]) -> String {
    let mut command = Command::new(line[0]);
    command.args(&line[1..]).current_dir(directory).env("CARGO_TARGET_DIR", target_dir());
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{line:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}

/// Writes the files under a heading of docs/firmware.md, with `source` for their git URL.
fn project(heading: &str, source: &str) -> TempDir {
    let project = tempfile::tempdir().unwrap();
    let page = fs::read_to_string(root().join("docs/firmware.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    for block in section.split("```").skip(1).step_by(2) {
        let (info, text) = block.split_once('\n').unwrap();
        let path = project.path().join(info.split_once("file=").unwrap().1);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace(r#"git = "URL""#, source)).unwrap();
    }
    project
}

fn follow_the_docs(source: &str) {
    let project = project("A new project", source);
    assert!(run(project.path(), &["cargo", "test"]).contains("ok. 1 passed"));
    run(project.path(), &["sh", "run.sh"]);
}

#[test]
fn a_new_project_runs_on_the_packaged_crate() {
    run(root(), &["cargo", "package", "--package", "vtcm", "--allow-dirty", "--no-verify"]);
    let (name, unpacked) =
        (concat!("vtcm-", env!("CARGO_PKG_VERSION")), tempfile::tempdir().unwrap());
    let archive = target_dir().join(format!("package/{name}.crate"));
    run(unpacked.path(), &["tar", "-xzf", archive.to_str().unwrap()]);
    follow_the_docs(&format!("path = {:?}", unpacked.path().join(name)));
}

#[test]
fn a_new_project_runs_on_a_git_url() {
    follow_the_docs(&format!("git = {:?}", git_url()));
}

#[test]
fn a_static_pool_is_shared_with_an_interrupt_handler() {
    let source = format!("path = {:?}", root());
    let project = project("Sharing a pool with an interrupt handler", &source);
    let cross = |subcommand| {
        let mut cargo = cargo::cross(subcommand, &[]).unwrap();
        cargo.arg("--quiet").current_dir(project.path());
        cargo
    };
    cargo::succeed(&mut cross("build")).unwrap();

    // A fault spins for ever. Cargo replaces itself with QEMU, so killing the child ends that.
    let mut qemu = cross("run").stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(300);
    while qemu.try_wait().unwrap().is_none() {
        if Instant::now() > deadline {
            eprintln!("the image hung");
            qemu.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(50));
    }
    let output = qemu.wait_with_output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && stdout.contains("ok after"), "{}\n{stdout}", output.status);
}

#[test]
fn the_command_installs_from_a_git_url() {
    let (home, url) = (tempfile::tempdir().unwrap(), git_url());
    // In a target directory that is kept, `cargo install` reuses the crates of an earlier commit.
    let quickly = ["--debug", "--config=profile.dev.opt-level=0", "--root=.", "--target-dir=built"];
    run(home.path(), &[&["cargo", "install", "--git", &url, "vtcm-cli"], &quickly[..]].concat());
    let vtcm = home.path().join("bin/vtcm");
    let summary = run(root(), &[vtcm.to_str().unwrap(), "plan", "traces/kws.csv", "--json"]);
    assert!(summary.contains("16128"), "{summary}");
}
