//! What cargo knows of the project, and which of its packages to instrument.

use super::arguments::Arguments;
use super::lock_file::LockFile;
use anyhow::{Context, Result, bail};
use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, Node, Package, PackageId};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

pub const WITH_VALUES: [&str; 4] = ["--manifest-path", "--features", "-F", "--config"];
pub const SWITCHES: [&str; 5] = ["--all-features", "--no-default-features", "--offline", "--locked", "--frozen"];

/// Nearly every function names these, and time is hardly ever in them.
const NEVER_SUGGESTED: [&str; 7] = ["audited", "anyhow", "eyre", "thiserror", "log", "tracing", "libc"];

pub struct Project {
    metadata: Metadata,
    /// Our part of the target folder.
    pub folder: PathBuf,
    lock_file: LockFile,
}

impl Project {
    pub fn load(arguments: &Arguments) -> Result<Self> {
        let metadata = |mut command: MetadataCommand, options: Vec<String>| {
            command.other_options(options).exec().map_err(|error| match error {
                cargo_metadata::Error::CargoMetadata { stderr } if stderr.contains("could not find `Cargo.toml`") => {
                    anyhow::anyhow!("this is not a cargo project: there is no Cargo.toml here or above; go to one, or pass --manifest-path")
                }
                cargo_metadata::Error::CargoMetadata { stderr } => anyhow::anyhow!("cargo cannot read the project:\n{}", stderr.trim_end()),
                error => error.into(),
            })
        };
        let outline = metadata(
            MetadataCommand::new(),
            [arguments.forwarded(&["--manifest-path", "--config"], &[]), vec!["--no-deps".into()]].concat(),
        )?;
        let target = arguments.target_dir.last().map_or(outline.target_directory.into(), PathBuf::from);
        let folder = std::path::absolute(target.join("audited"))?;
        // Or cargo would keep what it learns of the compiler in the usual target folder.
        let (mut command, cache) = (MetadataCommand::new(), folder.join("metadata"));
        command.env("CARGO_TARGET_DIR", &cache).env("CARGO_BUILD_BUILD_DIR", &cache);
        fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
        let platform = vec!["--filter-platform".to_owned(), arguments.target.clone().unwrap_or("host-tuple".into())];
        let (lock_file, metadata) =
            LockFile::resolve(outline.workspace_root.join("Cargo.lock").into(), &folder, || {
                metadata(command, [arguments.forwarded(&WITH_VALUES, &SWITCHES), platform].concat())
            })?;
        Ok(Self { metadata: metadata?, folder, lock_file })
    }

    /// Runs a cargo command of this project, with the lock file that it needs.
    pub fn with_lock_file<T>(&self, run_cargo: impl FnOnce() -> T) -> Result<T> {
        Ok(self.lock_file.lend(run_cargo)?)
    }

    fn nodes(&self) -> &[Node] {
        self.metadata.resolve.as_ref().map_or(&[], |resolve| &resolve.nodes)
    }

    /// A package's direct dependencies that are linked into it, with their names in its code.
    fn dependencies(&self, id: &PackageId, with_dev: bool) -> impl Iterator<Item = (&str, &Package)> {
        let is_linked = move |kind| kind == DependencyKind::Normal || (with_dev && kind == DependencyKind::Development);
        let all = self.nodes().iter().filter(move |node| node.id == *id).flat_map(|node| &node.deps);
        let linked = all.filter(move |dep| dep.dep_kinds.iter().any(|info| is_linked(info.kind)));
        linked.map(|dep| (&*dep.name, &self.metadata[&dep.pkg])).filter(|(_, package)| !is_macro(package))
    }

    /// The names of the project's own `audited` and all that it links, if the project has one.
    pub fn own_runtime(&self) -> Option<BTreeSet<&str>> {
        let mut pending = vec![self.metadata.packages.iter().find(|package| package.name == "audited")?];
        let mut names = BTreeSet::new();
        while let Some(package) = pending.pop() {
            if names.insert(package.name.as_str()) {
                pending.extend(self.dependencies(&package.id, false).map(|(_, package)| package));
            }
        }
        Some(names)
    }

    /// Each package to instrument, with its dependencies that are not.
    pub fn select(&self, deps: &[String]) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
        let runtime = self.own_runtime().unwrap_or_default();
        let mut chosen = self.metadata.workspace_packages();
        chosen.retain(|package| !runtime.contains(package.name.as_str()));
        for name in deps {
            let found: Vec<_> =
                self.metadata.packages.iter().filter(|package| plain(&package.name) == plain(name)).collect();
            match found.first() {
                None => bail!("`--dep {name}`: the project has no such dependency{}", self.hint(name)),
                Some(package) if is_macro(package) => {
                    bail!("`--dep {name}`: a procedural macro runs in the compiler, not in the program")
                }
                Some(package) if runtime.contains(package.name.as_str()) => {
                    bail!("`--dep {name}`: the project's own `audited` is built on it, so it cannot be instrumented")
                }
                Some(_) => chosen.extend(found),
            }
        }
        let is_plain = |package: &Package| {
            !NEVER_SUGGESTED.contains(&package.name.as_str()) && !chosen.iter().any(|other| other.name == package.name)
        };
        let plain_dependencies = |package: &Package| {
            let dependencies = self.dependencies(&package.id, true).filter(|(_, package)| is_plain(package));
            dependencies.map(|(name, package)| (name.to_owned(), package.name.to_string())).collect()
        };
        Ok(chosen.iter().map(|package| (package.name.to_string(), plain_dependencies(package))).collect())
    }

    fn hint(&self, name: &str) -> String {
        let all = self.metadata.packages.iter().map(|package| package.name.as_str());
        let similar: BTreeSet<_> =
            all.filter(|other| strsim::jaro_winkler(&plain(other), &plain(name)) > 0.85).collect();
        let direct = self
            .metadata
            .workspace_members
            .iter()
            .flat_map(|id| self.dependencies(id, true))
            .map(|(_, package)| package.name.as_str());
        let listed = |names: BTreeSet<&str>| names.into_iter().take(12).collect::<Vec<_>>().join(", ");
        match direct.collect::<BTreeSet<_>>() {
            _ if !similar.is_empty() => format!("; did you mean {}?", listed(similar)),
            direct if direct.is_empty() => "; it has none at all".to_owned(),
            direct => format!("; it has {}, and `cargo tree` lists all", listed(direct)),
        }
    }
}

fn is_macro(package: &Package) -> bool {
    package.targets.iter().any(|target| target.is_proc_macro())
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}
