//! Unpacks `qemu-hexagon` from Debian's backports, whose build is static. It needs no `sudo`, and
//! leaves the system's packages and lists alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{output, succeed};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Writes the program at `path`.
pub fn unpack_qemu_hexagon(path: &Path) -> Result<()> {
    let parent = path.parent().context("a program needs a folder")?;
    fs::create_dir_all(parent)?;
    let directory = tempfile::tempdir_in(parent)?;
    let at = |name: &str| directory.path().join(name);
    fs::create_dir_all(at("lists/partial"))?;
    fs::write(at("sources.list"), source()?)?;

    let settings = [
        ("Dir::Etc::SourceList", at("sources.list")),
        ("Dir::Etc::SourceParts", "-".into()),
        ("Dir::State::Lists", at("lists")),
        ("Dir::State::Status", "/dev/null".into()),
        ("Dir::Cache", at("")),
    ];
    for arguments in [&["update"][..], &["download", "qemu-user"]] {
        let mut apt_get = Command::new("apt-get");
        apt_get.args(arguments).arg("-qq").current_dir(&directory);
        apt_get.args(settings.iter().map(|(name, path)| format!("-o{name}={}", path.display())));
        succeed(&mut apt_get)?;
    }
    let unpack = "dpkg-deb --fsys-tarfile qemu-user_*.deb | tar -x ./usr/bin/qemu-hexagon";
    succeed(Command::new("sh").args(["-c", unpack]).current_dir(&directory))?;
    Ok(fs::rename(at("usr/bin/qemu-hexagon"), path)?)
}

/// The backports of this release of Debian, on the mirror that the system uses.
fn source() -> Result<String> {
    let system = fs::read_to_string("/etc/os-release")?;
    let codename = (system.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME=")))
        .filter(|_| system.lines().any(|line| line == "ID=debian"))
        .context("this is not Debian")?;
    let release = format!("Release: {codename}");
    let query = ["indextargets", "--no-release-info", "--format=$(REPO_URI)", "Component: main"];
    let mirrors = output("apt-get", &[&query[..], &[&release]].concat())?;
    let mirror = mirrors.lines().next().context("apt has no source for this release")?;
    Ok(format!("deb [signed-by={KEYRING}] {mirror} {codename}-backports main\n"))
}
