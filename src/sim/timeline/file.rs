//! The one trace file of a process, in the JSON format of Chrome and Perfetto.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::string::String;
use std::sync::{Mutex, PoisonError};
use std::{env, format};

const VARIABLE: &str = "VTCM_TIMELINE";
const HEAD: &str = r#"{"displayTimeUnit":"ns","traceEvents":[
{"ph":"M","pid":0,"name":"process_name","args":{"name":"vtcm"}}"#;
const TAIL: &str = "\n]}\n";

/// The file, once a device has opened it, and how many have. It is whole after each event.
static FILE: Mutex<Option<(File, usize)>> = Mutex::new(None);

/// Creates the file if a timeline is wanted and there is none yet. Returns whether one is wanted.
pub(super) fn open() -> Result<bool, String> {
    let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(false);
    };
    let mut file = FILE.lock().unwrap_or_else(PoisonError::into_inner);
    if file.is_none() {
        let created = create(path.as_ref());
        *file = Some((
            created.map_err(|error| format!("{VARIABLE}: cannot write {path:?}: {error}"))?,
            0,
        ));
    }
    Ok(true)
}

/// Gives the number of one more device in the open file.
pub(super) fn add_device() -> usize {
    let mut file = FILE.lock().unwrap_or_else(PoisonError::into_inner);
    let (_, devices) = file.as_mut().expect("it is open");
    *devices += 1;
    *devices
}

fn create(path: &Path) -> io::Result<File> {
    let mut file = File::create(path)?;
    write!(file, "{HEAD}{TAIL}").map(|()| file)
}

/// Adds `event` in one write, so that the file is whole wherever the program stops.
pub(super) fn append(event: &str) -> io::Result<()> {
    let mut file = FILE.lock().unwrap_or_else(PoisonError::into_inner);
    let (file, _) = file.as_mut().expect("the device has opened it");
    file.seek(SeekFrom::End(-(TAIL.len() as i64)))?;
    file.write_all(format!(",\n{event}{TAIL}").as_bytes())
}

/// `text` as a JSON string.
pub(super) fn quoted(text: &str) -> String {
    let escape = |it: char| match it {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(it)),
        _ => it.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
