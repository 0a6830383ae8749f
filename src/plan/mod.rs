//! Offsets for tensors whose lifetimes are known ahead.
