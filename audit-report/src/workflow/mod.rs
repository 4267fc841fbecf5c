//! What is done with finished reports: narrowing one, comparing two, gating on one, following many.

pub mod diff;
pub mod filter;
pub mod gate;
pub mod trend;
