//! The instructions that the runner patches and the model executes.

/// The number of a general register.
pub type Register = usize;

/// An instruction that must be alone in its packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum Instruction {
    /// `release(address):at`. QEMU 7.2 has it, but overwrites `p0`.
    Release { address: Register },
    /// `dmstart(first)`.
    Start { first: Register },
    /// `dmlink(tail, new)`.
    Link { tail: Register, new: Register },
    /// `status = dmpoll`.
    Poll { status: Register },
    /// `status = dmwait`.
    Wait { status: Register },
    /// `status = dmpause`.
    Pause { status: Register },
    /// `dmresume(status)`.
    Resume { status: Register },
    /// `trap0(#0xd1)`, with a [`Command`](crate::Command) in `r0` and `r1`. No hardware has this.
    Control,
}

impl Instruction {
    /// Decodes a word that ends its packet.
    pub fn decode(word: u32) -> Option<Self> {
        const S: u32 = 0x1F << 16;
        const T: u32 = 0x1F << 8;
        const D: u32 = 0x1F;
        let [s, t, d] = [S, T, D].map(|mask| ((word & mask) >> mask.trailing_zeros()) as Register);
        let encodings = [
            (0xA0E0_C00C, S, Self::Release { address: s }),
            (0xA600_C020, S, Self::Start { first: s }),
            (0xA600_C040, S | T, Self::Link { tail: s, new: t }),
            (0xA800_C040, D, Self::Poll { status: d }),
            (0xA800_C020, D, Self::Wait { status: d }),
            (0xA800_C060, D, Self::Pause { status: d }),
            (0xA600_C080, S, Self::Resume { status: s }),
            (0x5400_DA04, 0, Self::Control),
        ];
        let found = encodings.iter().find(|(opcode, operands, _)| word & !operands == *opcode);
        found.map(|&(_, _, instruction)| instruction)
    }
}
