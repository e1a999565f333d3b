//! What a cell has used: from its cgroups, or without them from its `/proc`.

mod cpu;
mod memory;
mod processes;

pub use cpu::CpuMeter;
pub use memory::MemoryMeter;
pub use processes::Processes;
