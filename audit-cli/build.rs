//! Packs the library's sources into the command, so that it can build them with whatever toolchain
//! a project uses, long after the checkout that it was installed from is gone.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::Path;
use toml::{Table, Value};

type Files = BTreeMap<String, String>;

fn main() -> Result<(), Box<dyn Error>> {
    let mut files = Files::new();
    for (folder, name) in
        audited::__private::SOURCE_FOLDERS.into_iter().zip(["audited", "audit-macros", "audit-runtime", "audit-report"])
    {
        let folder = Path::new(folder);
        add_sources(&folder.join("src"), &format!("{name}/src"), &mut files)?;
        files.insert(
            format!("{name}/Cargo.toml"),
            standalone(name, read(&folder.join("Cargo.toml"))?.parse()?).to_string(),
        );
    }
    files.insert("Cargo.toml".into(), "[workspace]\nmembers = ['audited']\nresolver = '3'\n".into());
    // With it, the library's dependencies are the versions that were tested.
    if let Ok(lock) = read(&Path::new(audited::__private::SOURCE_FOLDERS[0]).join("Cargo.lock")) {
        files.insert("Cargo.lock".into(), lock);
    }
    Ok(fs::write(Path::new(&std::env::var("OUT_DIR")?).join("bundle.json"), serde_json::to_string(&files)?)?)
}

fn read(path: &Path) -> std::io::Result<String> {
    fs::read_to_string(path).inspect(|_| println!("cargo::rerun-if-changed={}", path.display()))
}

fn add_sources(folder: &Path, name: &str, files: &mut Files) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{name}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            add_sources(&entry.path(), &name, files)?;
        } else if name.ends_with(".rs") {
            files.insert(name, read(&entry.path())?);
        }
    }
    Ok(())
}

/// A manifest with no tests, no optional dependencies and no workspace to inherit from.
fn standalone(name: &str, mut manifest: Table) -> Table {
    manifest.retain(|key, _| ["lib", "dependencies"].contains(&key));
    if let Some(Value::Table(dependencies)) = manifest.get_mut("dependencies") {
        dependencies.retain(|_, dependency| dependency.get("optional").is_none());
        for (name, dependency) in dependencies.iter_mut().filter(|(name, _)| name.starts_with("audit-")) {
            *dependency = Table::from_iter([("path".to_owned(), format!("../{name}").into())]).into();
        }
    }
    let package = [("name", name), ("version", env!("CARGO_PKG_VERSION")), ("edition", "2024")];
    manifest
        .insert("package".into(), Table::from_iter(package.map(|(key, value)| (key.to_owned(), value.into()))).into());
    manifest
}
