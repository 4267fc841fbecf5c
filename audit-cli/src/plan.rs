//! What the command tells itself as the compiler's wrapper, and what it hears back.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Holds a [`Build`]. That it is set is how the command knows that cargo has called it.
pub const BUILD_VARIABLE: &str = "AUDITED_BUILD";

/// What holds for every crate of a build.
#[derive(Serialize, Deserialize)]
pub struct Build {
    /// Where the runtime's own dependencies are.
    pub search_paths: Vec<PathBuf>,
    /// For the instrumented copies of the sources, and the [`Notes`].
    pub folder: PathBuf,
    /// The build is for another platform, so what runs on this one is left alone.
    pub is_cross: bool,
    /// Only the project's own `audited` is wanted for now; the instrumented crates have to wait.
    pub runtime_only: bool,
}

/// How one package is instrumented. Each crate is told to depend on its package's variable, so
/// cargo rebuilds just those whose plan has changed.
#[derive(Serialize, Deserialize)]
pub struct Package {
    /// The `audited` library.
    pub runtime: PathBuf,
    /// Tells versions of this command, and builds of the runtime, apart.
    pub stamp: u64,
    /// Its dependencies that are not instrumented: from the name in code to the package's.
    pub plain_dependencies: BTreeMap<String, String>,
}

pub fn package_variable(package: &str) -> String {
    format!("AUDITED_PLAN_{}", package.replace('-', "_"))
}

/// What became of one crate's functions.
#[derive(Serialize, Deserialize)]
pub struct Notes {
    pub package: String,
    pub functions: Vec<Function>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Function {
    /// `name (file:line)`.
    pub label: String,
    /// Why it was left out.
    pub left_out: Option<String>,
}
