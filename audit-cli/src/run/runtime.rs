//! The `audited` library that instrumented crates are linked to.

use anyhow::{Context, Result, ensure};
use cargo_metadata::Message;
use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const SOURCES: &str = include_str!(concat!(env!("OUT_DIR"), "/bundle.json"));
/// Bitcode for projects that use LTO, and names apart from the project's own copies of the same crates.
const FLAGS: &str = "-Cembed-bitcode=yes\x1f-Cmetadata=audited\x1f--cap-lints=allow";

pub struct Runtime {
    pub library: PathBuf,
    pub search_paths: Vec<PathBuf>,
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Runtime {
    /// The copy that this command carries, built once for each toolchain and shared by all projects.
    pub fn bundled(target: Option<&str>) -> Result<Self> {
        let rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .arg("-vV")
            .output()
            .context("cannot run rustc")?;
        let cache = dirs::cache_dir().context("there is no folder for caches; set HOME or XDG_CACHE_HOME")?;
        let folder = cache.join(format!("audited/{:016x}", hash((SOURCES, FLAGS, &rustc.stdout, target))));
        let built = folder.join("target").join(target.unwrap_or_default()).join("release");
        let runtime = Self {
            library: built.join("libaudited.rlib"),
            search_paths: vec![built.join("deps"), folder.join("target/release/deps")],
        };
        if !runtime.library.exists() {
            build(&folder, target, &runtime.library)
                .with_context(|| format!("cannot build the audited runtime in {}", folder.display()))?;
        }
        Ok(runtime)
    }

    /// The project's own, as `build` makes it. A program has to have just one, or hand-written
    /// attributes and ours would record apart.
    pub fn own(build: &mut Command) -> Result<Option<Self>> {
        let output = build.arg("--message-format=json").stderr(Stdio::null()).stdin(Stdio::null()).output()?;
        let artifacts = Message::parse_stream(&output.stdout[..]).filter_map(|message| match message {
            Ok(Message::CompilerArtifact(artifact)) => Some(artifact),
            _ => None,
        });
        let mut runtime = (None, Vec::new());
        for artifact in artifacts {
            let file =
                artifact.filenames.iter().find(|file| file.parent().is_some_and(|folder| folder.ends_with("deps")));
            match (artifact.target.name.as_str(), file) {
                ("audited", _) if artifact.features.iter().any(|feature| feature == "off") => return Ok(None),
                ("audited", Some(file)) => runtime.0 = Some(file.with_extension("rlib").into()),
                ("audit_macros" | "audit_runtime", Some(file)) => runtime.1.extend(file.parent().map(PathBuf::from)),
                _ => {}
            }
        }
        Ok(runtime.0.map(|library| Self { library, search_paths: runtime.1 }))
    }
}

fn build(folder: &Path, target: Option<&str>, library: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let lock = fs::File::create(folder.join("building"))?;
    lock.lock()?;
    if library.exists() {
        return Ok(());
    }
    eprintln!("    Building the audited runtime, once for this toolchain");
    for (name, text) in serde_json::from_str::<BTreeMap<String, String>>(SOURCES)? {
        fs::create_dir_all(folder.join(&name).parent().unwrap_or(folder))?;
        fs::write(folder.join(name), text)?;
    }
    let mut cargo = super::cargo();
    cargo
        .args(["build", "--release", "-p", "audited", "--target-dir", "target", "--config", "build.build-dir='target'"])
        .args(target.iter().flat_map(|target| ["--target", target]));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_PROFILE_")) {
        cargo.env_remove(name);
    }
    ensure!(
        cargo.current_dir(folder).env("CARGO_ENCODED_RUSTFLAGS", FLAGS).stdin(Stdio::null()).status()?.success(),
        "cargo failed"
    );
    ensure!(library.exists(), "cargo put it elsewhere than {}", library.display());
    Ok(())
}
