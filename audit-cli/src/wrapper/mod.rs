//! This command as the compiler's wrapper: it compiles an annotated copy of each chosen crate.
//!
//! The compiler itself says which files a crate has, so `#[path]`, `cfg` and modules made by macros
//! need no handling. Where the copy does not compile, what the errors point at is left out and it
//! is tried again.

mod mirror;
mod scan;

use crate::plan::{self, Build, Notes, Package};
use anyhow::{Context, Result};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel, DiagnosticSpan};
use mirror::Mirror;
use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

/// After this many tries, whole kinds of item are left out at a time.
const CAREFUL_TRIES: usize = 8;

struct Rustc {
    program: String,
    arguments: Vec<String>,
}

pub fn run(build: &str, mut words: impl Iterator<Item = String>) -> Result<ExitCode> {
    let build: Build = serde_json::from_str(build)?;
    let program = words.next().context("no compiler was named")?;
    // Cargo puts a long command line in a file.
    let expand = |word: String| {
        word.strip_prefix('@').map_or(Ok(vec![word.clone()]), |path| {
            fs::read_to_string(path).map(|text| text.lines().map(str::to_owned).collect())
        })
    };
    let mut rustc = Rustc { program, arguments: words.map(expand).collect::<Result<Vec<_>, _>>()?.concat() };
    rustc.arguments.extend(build.search_paths.iter().map(|path| format!("-Ldependency={}", path.display())));

    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    let variable = plan::package_variable(&package);
    let plan = std::env::var(&variable).ok();
    let is_program_code = rustc.root().is_some()
        && rustc.dep_info().is_some()
        && rustc.value("--crate-name").is_some_and(|name| !name.starts_with("build_script_"))
        && !rustc.arguments.iter().any(|word| word == "proc-macro" || word == "proc_macro")
        && (!build.is_cross || rustc.value("--target").is_some());
    let succeeded = match plan.as_deref().filter(|_| is_program_code) {
        Some(_) if build.runtime_only => false,
        Some(plan) => instrument(&rustc, &build, &serde_json::from_str(plan)?, package)?,
        None => rustc.command(&rustc.arguments).status()?.success(),
    };
    if let Some(path) = rustc.dep_info().filter(|path| succeeded && is_program_code && path.exists()) {
        let value = plan.map(|plan| format!("={}", plan.replace('\\', "\\\\"))).unwrap_or_default();
        writeln!(fs::File::options().append(true).open(path)?, "\n# env-dep:{variable}{value}")?;
    }
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn instrument(rustc: &Rustc, build: &Build, plan: &Package, package: String) -> Result<bool> {
    let compile_plainly = || Ok(rustc.command(&rustc.arguments).status()?.success());
    let (root, dep_info) = rustc.root().zip(rustc.dep_info()).context("cargo named no source")?;
    let unit = dep_info.file_stem().unwrap_or_default();
    let folder = build.folder.join("sources").join(unit);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    if !rustc.try_plainly("dep-info", &folder)? {
        return compile_plainly();
    }
    let original_dep_info = fs::read_to_string(folder.join(unit).with_extension("d"))?;
    let files = original_dep_info
        .lines()
        .filter_map(|line| line.strip_suffix(':'))
        .map(|path| PathBuf::from(path.replace("\\ ", " ")));
    let files: Vec<_> = std::iter::once(root.into()).chain(files.filter(|path| path != Path::new(root))).collect();
    let mut mirror = Mirror::new(folder.join("copy"), &files, plan)?;

    let copy = mirror.place(root.as_ref())?.display().to_string();
    let mut arguments: Vec<_> =
        rustc.arguments.iter().map(|word| if word == root { &copy } else { word }).cloned().collect();
    arguments.extend(["--extern".to_owned(), format!("{}={}", mirror::EXTERN, plan.runtime.display())]);
    // Our code in a small function counts against inlining it, though it is hardly ever run.
    arguments.insert(0, "-Cllvm-args=-inlinehint-threshold=600".to_owned());
    // The project's lints are for the code that it wrote.
    arguments.extend(rustc.value("--cap-lints").is_none().then(|| "--cap-lints=allow".to_owned()));
    arguments.push(format!("--remap-path-prefix={}=/", mirror.folder.display()));
    if Path::new(root).is_relative() {
        arguments.push(format!("--remap-path-prefix={}=", mirror.place(".".as_ref())?.display()));
    }

    let mut compiles_plainly = false;
    for tries in 0.. {
        mirror.write()?;
        let output = rustc.command(&arguments).stdout(Stdio::inherit()).output()?;
        fs::write(folder.join(format!("messages-{tries}.json")), &output.stderr)?;
        if output.status.success() {
            mirror.leave_out_unread(&fs::read_to_string(&dep_info)?);
            // Cargo is to watch the originals.
            fs::write(&dep_info, original_dep_info)?;
            std::io::stderr().write_all(&output.stderr)?;
            break;
        }
        let progress = tries < CAREFUL_TRIES && leave_out_culprits(&mut mirror, &output.stderr);
        if !progress {
            compiles_plainly = compiles_plainly || rustc.try_plainly("metadata", &folder)?;
            if !compiles_plainly || !mirror.leave_out_more() {
                if !compile_plainly()? {
                    return Ok(false);
                }
                break;
            }
        }
    }
    let notes = build.folder.join("notes").join(format!("{}-{:016x}.json", package, crate::run::hash(&files[0])));
    audit_report::store::save(&notes, &Notes { package, functions: mirror.functions() })?;
    Ok(true)
}

/// Leaves out one item for each place that an error points at, and says whether there was any.
fn leave_out_culprits(mirror: &mut Mirror, messages: &[u8]) -> bool {
    fn with_expansions(span: &DiagnosticSpan) -> impl Iterator<Item = (String, usize)> {
        std::iter::successors(Some(span), |span| Some(&span.expansion.as_ref()?.span))
            .map(|span| (span.file_name.clone(), span.line_start))
    }
    let errors =
        messages.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Diagnostic>(line).ok());
    let culprits: BTreeSet<_> = errors
        .filter(|error| error.level == DiagnosticLevel::Error)
        .filter_map(|error| {
            let mut spans: Vec<_> =
                error.spans.iter().chain(error.children.iter().flat_map(|note| &note.spans)).collect();
            spans.sort_by_key(|span| !span.is_primary);
            spans.into_iter().flat_map(with_expansions).find_map(|(file, line)| mirror.item_at(file.as_ref(), line))
        })
        .collect();
    culprits.iter().for_each(|&item| mirror.leave_out(item));
    !culprits.is_empty()
}

impl Rustc {
    fn command(&self, arguments: &[String]) -> Command {
        let mut command = Command::new(&self.program);
        // A procedural macro may link an instrumented crate, and must not report from the compiler.
        command.args(arguments).env_remove("CORESET_DEBUG");
        command
    }

    fn value(&self, flag: &str) -> Option<&str> {
        self.arguments.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(flag)? {
            "" => self.arguments.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }

    fn root(&self) -> Option<&str> {
        self.arguments.iter().map(String::as_str).find(|word| word.ends_with(".rs") && Path::new(word).is_file())
    }

    /// The file from which cargo learns what the crate depends on. A build script's probe has none.
    fn dep_info(&self) -> Option<PathBuf> {
        self.value("--json")?;
        let name = format!("{}{}.d", self.value("--crate-name")?, self.value("extra-filename").unwrap_or_default());
        Some(Path::new(self.value("--out-dir")?).join(name))
    }

    /// Compiles the original quietly, into `folder`, only as far as `emit`.
    fn try_plainly(&self, emit: &str, folder: &Path) -> Result<bool> {
        let (out_dir, folder) = (self.value("--out-dir"), folder.display().to_string());
        let arguments = self.arguments.iter().map(|word| match word {
            word if word.starts_with("--emit=") => format!("--emit={emit}"),
            word if word.starts_with("incremental=") => format!("incremental={folder}/incremental"),
            word if Some(&**word) == out_dir => folder.clone(),
            word => word.clone(),
        });
        Ok(self.command(&arguments.collect::<Vec<_>>()).output()?.status.success())
    }
}
