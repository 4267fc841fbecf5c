//! What only another build can show: other editions, `no_std`, `panic = "abort"`, the feature `off`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const LIBRARY: &str = "
#![no_std]
#![forbid(unsafe_code)]
#![deny(warnings)]
extern crate audited;
use audited::{audited, Fingerprint};

#[derive(Fingerprint)]
pub struct Cell(pub core::cell::RefCell<u8>);

#[audited]
pub fn read(cell: Cell, (add, _): (u8, u8)) -> Option<u8> {
    cell.0.borrow().checked_add(add)?.checked_add(0)
}

// This compiles only while no crate that is linked adds a `PartialEq` to the numbers.
pub fn is_empty(numbers: &[u32]) -> bool {
    numbers == []
}
";
const ASYNC: &str = "#[audited] pub async fn length<T>(text: &str, _: &T) -> usize { text.len() }";
const EDITIONS: [&str; 4] = ["2015", "2018", "2021", "2024"];

fn project(name: &str, manifest: &str, files: &[(&str, &str)]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let manifest = manifest.replace("AUDITED", &format!("path = {:?}", env!("CARGO_MANIFEST_DIR")));
    for (path, text) in files.iter().chain([&("Cargo.toml", &*manifest)]) {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), text).unwrap();
    }
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let _ = fs::remove_dir_all(folder.join("audit-output"));
    folder
}

fn cargo(folder: &Path, arguments: &str) -> (Output, String) {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' ')).current_dir(folder).env("CARGO_TARGET_DIR", folder.join("../builds"));
    let output = command.env("CORESET_DEBUG", "report").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, stderr)
}

#[test]
fn no_std_libraries_of_every_edition_and_several_test_binaries() {
    let mut manifest = "[package]\nname = 'editions'\nedition = '2024'\n[workspace]\n[dependencies]\n".to_owned();
    let mut main = "#[test] fn reads() {".to_owned();
    for edition in EDITIONS {
        let source = LIBRARY.to_owned() + if edition == "2015" { "" } else { ASYNC };
        let package =
            format!("[package]\nname = 'e{edition}'\nedition = '{edition}'\n[dependencies]\naudited = {{ AUDITED }}");
        project(&format!("editions/e{edition}"), &package, &[("src/lib.rs", &source)]);
        manifest += &format!("e{edition} = {{ path = 'e{edition}' }}\n");
        main += &format!("assert_eq!(e{edition}::read(e{edition}::Cell(1.into()), (2, 0)), Some(3));");
    }
    main += "}";
    let folder = project("editions", &manifest, &[("tests/a.rs", &main), ("tests/b.rs", &main)]);
    let (output, stderr) = cargo(&folder, "test");
    assert!(output.status.success() && stderr.matches("4 calls of 4 functions").count() == 2, "{stderr}");
    assert_eq!(fs::read_dir(folder.join("audit-output/runs")).unwrap().count(), 2);
}

#[cfg(all(unix, not(audited_portable)))]
#[test]
fn a_panic_that_aborts_still_leaves_a_summary() {
    let manifest = "[package]\nname = 'aborts'\nedition = '2024'\n[workspace]\n[dependencies]\naudited = { AUDITED }\n[profile.dev]\npanic = 'abort'";
    let main = "#[audited::audited] fn fail(n: u8) -> u8 { 1 / n } fn main() { fail(0); }";
    let (output, stderr) = cargo(&project("aborts", manifest, &[("src/main.rs", main)]), "run");
    assert!(
        !output.status.success() && stderr.contains("divide by zero") && stderr.contains("1 call of 1 function"),
        "{stderr}"
    );
}

#[test]
fn with_the_feature_off_the_machine_code_is_that_of_the_plain_function() {
    let manifest = "[package]\nname = 'off'\nedition = '2024'\n[workspace]\n[dependencies]\naudited = { AUDITED, features = ['off'] }";
    let assembly = |attribute: &str, marks: &str| {
        let source = format!(
            "{attribute} #[unsafe(no_mangle)] pub fn total(values: &[u32]) -> Option<u32> {{ {marks} values.first()?.checked_add(7) }}"
        );
        let folder = project("off", manifest, &[("src/lib.rs", &source)]);
        let (output, stderr) =
            cargo(&folder, "rustc -- -O -Cdebuginfo=0 -Cdebug-assertions=off -Ccodegen-units=1 --emit asm=total.s");
        assert!(output.status.success(), "{stderr}");
        let text = fs::read_to_string(folder.join("total.s")).unwrap();
        text.lines()
            .filter(|line| line.starts_with('\t') && !line.starts_with("\t."))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let marks = "let _s = audited::section!(\"s\"); audited::checkpoint!(\"c\"); audited::cache_miss();";
    let plain = assembly("", "");
    assert!(!plain.is_empty());
    assert_eq!(assembly("#[audited::audited(stage = \"s\")]", marks), plain);
}
