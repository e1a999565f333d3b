//! What a trusted run used, and the policy under which it would pass.

mod observed;
mod paths;

pub use observed::Observed;
