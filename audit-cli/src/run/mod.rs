//! `cargo audited run`, `test` and `bench`.
//!
//! Cargo builds the project as it always does, but in a folder of its own and with this command as
//! the compiler's wrapper (see `wrapper`). Each process that the build runs leaves a recording in a
//! hand-over folder, and those make one report.

mod arguments;
mod child;
mod lock_file;
mod project;
mod runtime;

use crate::plan::{self, Build, Notes};
use anyhow::{Context, Result};
use arguments::Arguments;
use audit_report::render::console;
use audit_report::{Limit, Merger, Report, store};
use audit_runtime::host;
use project::Project;
use runtime::Runtime;
pub use runtime::hash;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Packages = BTreeMap<String, BTreeMap<String, String>>;

pub fn run(subcommand: &str, words: impl IntoIterator<Item = OsString>) -> Result<ExitCode> {
    let arguments = Arguments::parse(words)?;
    let project = Project::load(&arguments)?;
    let job = Job {
        subcommand,
        packages: project.select(&arguments.deps)?,
        arguments: &arguments,
        folder: project.folder.clone(),
        has_own_runtime: project.own_runtime().is_some(),
    };
    let own = if job.has_own_runtime { project.with_lock_file(|| job.build_own_runtime())?? } else { None };
    let runtime = own.map_or_else(|| Runtime::bundled(arguments.target.as_deref()), Ok)?;

    let output = &host::settings().output_dir;
    let handover = store::runs_path(output).join(store::run_name(std::time::SystemTime::now()) + ".parts");
    let mut cargo = job.cargo(subcommand, &runtime, false)?;
    cargo.args(&arguments.cargo).args(&arguments.program);
    let secret = || format!("{:x}{:x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1)).into();
    let given = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    cargo
        .env("CORESET_DEBUG", given("CORESET_DEBUG").unwrap_or("report".into()))
        .env("CORESET_DEBUG_KEY", given("CORESET_DEBUG_KEY").unwrap_or_else(secret));
    cargo.env("CORESET_DEBUG_HANDOVER_DIR", &handover).env("CORESET_DEBUG_OUTPUT_DIR", output);
    cargo.env("CORESET_DEBUG_ONLY", arguments.only.join("\n")).env("CORESET_DEBUG_SKIP", arguments.skip.join("\n"));
    let status = project.with_lock_file(|| child::wait_for(&mut cargo))?.context("cannot run cargo")?;

    match job.report(&handover, output) {
        Ok(true) => {}
        Ok(false) if status.success() => host::warn("no instrumented program ran, so there is no report"),
        Ok(false) => host::warn("the project does not build or start; the errors above say why"),
        Err(error) => host::warn(&format!("{error:#}")),
    }
    Ok(child::pass_on(status))
}

fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.env_remove("RUSTC_WRAPPER").env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo
}

struct Job<'a> {
    subcommand: &'a str,
    arguments: &'a Arguments,
    packages: Packages,
    folder: PathBuf,
    /// The project depends on `audited`.
    has_own_runtime: bool,
}

impl Job<'_> {
    fn cargo(&self, subcommand: &str, runtime: &Runtime, runtime_only: bool) -> Result<Command> {
        let (mut cargo, program) = (cargo(), std::env::current_exe()?);
        let modified = |file: &Path| fs::metadata(file).and_then(|file| file.modified());
        // Cargo does not know that a dependency is linked to the runtime, which is missing before its first build.
        let stamp = hash((modified(&program)?, modified(&runtime.library).ok()));
        for (package, plain_dependencies) in &self.packages {
            let plan = plan::Package {
                runtime: runtime.library.clone(),
                stamp,
                plain_dependencies: plain_dependencies.clone(),
            };
            cargo.env(plan::package_variable(package), serde_json::to_string(&plan)?);
        }
        let build = Build {
            search_paths: runtime.search_paths.clone(),
            folder: self.folder.clone(),
            is_cross: self.arguments.target.is_some(),
            runtime_only,
        };
        cargo.env(plan::BUILD_VARIABLE, serde_json::to_string(&build)?);
        // Doctests are linked by rustdoc, which has no wrapper to tell it where the runtime is.
        if subcommand == "test" {
            let config = cargo_config2::Config::load()?;
            let mut flags = config
                .rustdocflags(self.arguments.target.as_deref().map_or_else(|| config.host_triple(), Ok)?)?
                .unwrap_or_default();
            runtime.search_paths.iter().for_each(|path| flags.push(format!("-Ldependency={}", path.display())));
            cargo.env("CARGO_ENCODED_RUSTDOCFLAGS", flags.encode()?);
        }
        // As settings and not variables, so that a cargo that the program itself runs is unaffected.
        let settings =
            [("rustc-wrapper", serde_json::to_string(&program)?), ("build-dir", serde_json::to_string(&self.folder)?)];
        cargo.arg(subcommand).arg("--target-dir").arg(&self.folder);
        cargo.args(settings.iter().flat_map(|(name, value)| ["--config".to_owned(), format!("build.{name}={value}")]));
        if self.has_own_runtime {
            // Unoptimised, its own steps would be most of the time of a program with many short calls.
            for setting in ["opt-level=3", "debug-assertions=false"] {
                cargo.arg("--config").arg(format!("profile.dev.package.audit-runtime.{setting}"));
            }
        }
        Ok(cargo)
    }

    /// Builds all that can be built before the instrumented crates, which the wrapper holds back.
    fn build_own_runtime(&self) -> Result<Option<Runtime>> {
        // With the plans of the last run, what has not changed since is not even tried.
        let remembered = self.folder.join("runtime");
        let last =
            Runtime { library: fs::read_to_string(&remembered).unwrap_or_default().into(), search_paths: Vec::new() };
        let mut build = self.cargo("build", &last, true)?;
        let selection = self.arguments.forwarded(
            &["--package", "-p", "--exclude", "--profile", "--target", "--bin", "--example", "--test", "--bench"],
            &["--release", "-r", "--workspace", "--all", "--all-targets", "--bins", "--examples"],
        );
        build
            .arg("--keep-going")
            .args(&selection)
            .args(self.arguments.forwarded(&project::WITH_VALUES, &project::SWITCHES));
        match self.subcommand {
            "test" => build.arg("--tests"),
            "bench" if selection.iter().any(|word| word == "--profile") => build.arg("--benches"),
            "bench" => build.args(["--benches", "--profile=bench"]),
            _ => &mut build,
        };
        if !last.library.exists() {
            eprintln!("    Building the project's own `audited` and its other dependencies first");
        }
        let runtime = Runtime::own(&mut build)?;
        if let Some(runtime) = &runtime {
            fs::write(remembered, runtime.library.as_os_str().as_encoded_bytes())?;
        }
        Ok(runtime)
    }

    /// Makes the one report, and says whether any program left a recording for it.
    fn report(&self, handover: &Path, output: &Path) -> Result<bool> {
        let mut merger = Merger::default();
        let files = fs::read_dir(handover).into_iter().flatten().map(|entry| Ok(entry?.path()));
        let mut parts: Vec<PathBuf> = files.collect::<Result<_>>()?;
        parts.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        for part in &parts {
            let recording = store::load_recording(part)?;
            // A build script that links an instrumented crate is no part of the program.
            if !recording.run.program.replace('_', "-").starts_with("build-script-") {
                merger.add(recording);
            }
        }
        let mut recording = merger.finish();
        if recording.run.processes == 0 {
            let _ = fs::remove_dir_all(handover);
            return Ok(false);
        }
        recording.limits.extend(self.left_out()?);
        let (report, path) = (Report::from(&recording), store::report_path(output));
        let saved =
            store::save(&handover.with_extension("json"), &recording).and_then(|()| store::save(&path, &report));
        console::print(&report, saved.is_ok().then_some(&path));
        saved.with_context(|| format!("cannot write to {}", output.display()))?;
        // The merged recording has all that the parts had. Call logs stay.
        parts.iter().try_for_each(fs::remove_file)?;
        let _ = fs::remove_dir(handover);
        Ok(true)
    }

    /// Lists the functions that could not be instrumented, by reason.
    fn left_out(&self) -> Result<Vec<Limit>> {
        let mut functions = BTreeSet::new();
        for entry in fs::read_dir(self.folder.join("notes")).into_iter().flatten() {
            let notes: Notes = serde_json::from_slice(&fs::read(entry?.path())?)?;
            functions.extend(notes.functions.into_iter().filter(|_| self.packages.contains_key(&notes.package)));
        }
        let (total, mut by_reason) = (functions.len(), BTreeMap::<String, Vec<String>>::new());
        for (reason, label) in functions.into_iter().filter_map(|function| Some((function.left_out?, function.label))) {
            by_reason.entry(reason).or_default().push(label);
        }
        let missing: usize = by_reason.values().map(Vec::len).sum();
        let rest = if missing > 0 { "; the report's `limits` lists the rest" } else { "" };
        eprintln!("Instrumented {} of {total} functions{rest}", total - missing);
        let limit = |(reason, functions): (String, Vec<String>)| Limit {
            functions,
            ..Limit::new("left_out", format!("These functions were not instrumented: {reason}."))
        };
        Ok(by_reason.into_iter().map(limit).collect())
    }
}
