//! Runs an image under QEMU, decodes its defmt frames, and explains how it ended.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use defmt_decoder::{DecodeError, Table};

use crate::patch::{Executable, Settings};
use crate::target::Board;
use crate::{Options, cargo, setup};

/// A built firmware image.
pub struct Image {
    pub board: Board,
    elf: PathBuf,
    timeout: Duration,
    has_dma_model: bool,
}

impl Image {
    /// Builds an image, after installing whatever it needs.
    pub fn build(name: &str, board: Board, options: Options) -> Result<Self> {
        Ok(Self::build_all(name, &[board], options)?.remove(0))
    }

    /// Builds an image for each of `boards`.
    pub fn build_all(name: &str, boards: &[Board], options: Options) -> Result<Vec<Self>> {
        if !boards.is_empty() {
            cargo::hexagon_compiler(&Vec::from_iter(boards.iter().map(|it| it.rust_target())))?;
            setup::emulators(boards, options.install_unasked)?;
            cargo::build_image(name, boards)?;
        }
        let image = |&board| Self::at(cargo::elf_path(name, board), board, options);
        Ok(boards.iter().map(image).collect())
    }

    /// An image that is built already.
    pub fn at(elf: PathBuf, board: Board, options: Options) -> Self {
        Self { board, elf, timeout: options.timeout, has_dma_model: true }
    }

    /// Spares building the DMA model, for a run that will reach no DMA instruction.
    pub fn without_dma_model(self) -> Self {
        Self { has_dma_model: false, ..self }
    }

    /// Runs it on `input`. Its `println!` frames go to `on_record`, and its logs to stderr.
    pub fn run(&self, input: &[u8], mut on_record: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let table = Table::parse(&fs::read(&self.elf)?)?.context("the image has no defmt table")?;
        let directory = tempfile::tempdir()?;
        let mut qemu = self.start(input, directory.path())?;
        let mut decoder = table.new_stream_decoder();
        let mut errors = Vec::new();
        let hung = || format!("the {} image hung", self.board);
        while let Some(chunk) = qemu.read(self.timeout).with_context(hung)? {
            decoder.received(&chunk);
            loop {
                let frame = match decoder.decode() {
                    Ok(frame) => frame,
                    Err(DecodeError::UnexpectedEof) => break,
                    Err(DecodeError::Malformed) => {
                        errors.push("a log frame is malformed".to_owned());
                        continue;
                    }
                };
                let message = frame.display_message().to_string();
                match frame.level().map(|level| level.as_str()) {
                    None => on_record(&message)?,
                    Some("error") => errors.push(message),
                    Some(level) => eprintln!("[{} {level}] {message}", self.board),
                }
            }
        }
        let status = qemu.wait()?;
        if status.success() && errors.is_empty() {
            return Ok(());
        }
        if errors.is_empty() {
            errors.push(describe(status));
            errors.push(fs::read_to_string(directory.path().join("stderr"))?);
        }
        Err(anyhow!("the {} image failed: {}", self.board, errors.join("\n").trim_end()))
    }

    fn start(&self, input: &[u8], directory: &Path) -> Result<Qemu> {
        let input_path = directory.join("input");
        fs::write(&input_path, input)?;
        let (mut qemu, elf) = if self.board == Board::CortexM {
            (cortex_m(), self.elf.clone())
        } else {
            let mut executable = Executable::read(&self.elf)?;
            executable.sites.retain(|_| self.has_dma_model);
            let qemu = match self.board {
                Board::HexagonV73 => Command::new(setup::qemu_for_v73()?),
                _ => hexagon()?,
            };
            (qemu, executable.patch(&Settings::default(), directory)?)
        };
        qemu.arg(elf)
            .current_dir(directory)
            .stdin(File::open(input_path)?)
            .stderr(File::create(directory.join("stderr"))?);
        Qemu::start(&mut qemu)
    }
}

/// The command to which a Hexagon ELF file's path is added.
pub fn hexagon() -> Result<Command> {
    let program = Board::Hexagon.emulator().program;
    let mut qemu = Command::new(program);
    // Before 8.1, QEMU runs v68 code but knows only this name.
    if !setup::output(program, &["-cpu", "help"])?.contains("v68") {
        qemu.args(["-cpu", "v67"]);
    }
    Ok(qemu)
}

fn cortex_m() -> Command {
    let mut qemu = Command::new(Board::CortexM.emulator().program);
    qemu.args(["-M", "mps3-an547", "-display", "none", "-serial", "none"])
        .args(["-monitor", "none", "-nic", "none"])
        .args(["-semihosting-config", "enable=on,target=native", "-kernel"]);
    qemu
}

/// A running emulator. Dropping it kills it.
pub struct Qemu {
    child: Child,
    output: Receiver<Vec<u8>>,
}

impl Qemu {
    pub fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdout(Stdio::piped()).spawn();
        let mut child =
            child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let output = read_in_background(child.stdout.take().context("QEMU has no stdout")?);
        Ok(Self { child, output })
    }

    /// The next bytes of its standard output, or `None` at the end.
    pub fn read(&self, timeout: Duration) -> Result<Option<Vec<u8>>> {
        match self.output.recv_timeout(timeout) {
            Ok(chunk) => Ok(Some(chunk)),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => {
                bail!("no output for {} s (--timeout sets the limit)", timeout.as_secs())
            }
        }
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        Ok(self.child.wait()?)
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        // Both fail only when it has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_in_background(mut stdout: ChildStdout) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(len @ 1..) = stdout.read(&mut chunk) {
            if sender.send(chunk[..len].to_vec()).is_err() {
                break;
            }
        }
    });
    receiver
}

/// `qemu-hexagon` passes a fault in the image on as a signal to itself.
pub fn describe(status: ExitStatus) -> String {
    #[cfg(unix)]
    match std::os::unix::process::ExitStatusExt::signal(&status) {
        Some(4) => return "fault: an illegal instruction (SIGILL)".into(),
        Some(6) => return "QEMU aborted, as it does on an instruction that it lacks".into(),
        Some(7) => return "fault: a misaligned access (SIGBUS)".into(),
        Some(11) => return "fault: a bad address in a load, a store or an l2fetch, or a stack overflow (SIGSEGV)".into(),
        _ => {}
    }
    format!("QEMU ended with {status}")
}
