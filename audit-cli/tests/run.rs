//! `cargo audited run` and `test`, on projects made for the purpose.

use serde_json::Value;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

struct Project(PathBuf);

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new(name: &str, files: &[(&str, &str)]) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects").join(name);
        let _ = (fs::remove_dir_all(folder.join("audit-output")), fs::remove_file(folder.join("Cargo.lock")));
        for (path, text) in files {
            fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            fs::write(folder.join(path), text).unwrap();
        }
        Self(folder)
    }

    fn audited(&self, arguments: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-audited"));
        command.args(arguments.split(' ')).current_dir(&self.0).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.env_remove("CARGO_TARGET_DIR").env_remove("CORESET_DEBUG").env("CARGO_TERM_COLOR", "never");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(b"typed\n");
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code(), stdout, stderr }
    }

    fn report(&self) -> Value {
        serde_json::from_slice(&fs::read(self.0.join("audit-output/globals/performance_audit_report.json")).unwrap())
            .unwrap()
    }

    fn functions(&self) -> Vec<String> {
        self.report()["summary"]["functions"].as_object().unwrap().keys().cloned().collect()
    }
}

const PARSER: &str = r#"
#![no_std]
#![forbid(unsafe_code)]
#[path = "../elsewhere/inner.rs"]
#[cfg(not(missing))]
mod inner;
pub use inner::Parser;
#[macro_export]
macro_rules! constant { ($v:vis $name:ident) => { $v fn $name() -> u8 { 1 } } }
constant!(pub one);
pub const fn two() -> u8 { 2 }
pub const SOURCE: &str = include_str!("data.rs");
"#;

const INNER: &str = r#"
#[derive(Clone)]
pub struct Parser<'a> { tokens: &'a [u8], index: usize }
impl<'a> ::core::fmt::Debug for Parser<'a> {
    fn fmt(&self, _: &mut ::core::fmt::Formatter) -> ::core::fmt::Result { loop {} }
}
impl<'a> Parser<'a> {
    pub fn new(tokens: &'a [u8]) -> Self { Parser { tokens, index: 0 } }
    pub fn statement(&mut self, wait: fn()) -> u8 {
        let start = self.index;
        self.expression(wait);
        self.index = start;
        self.expression(wait)
    }
    fn expression(&mut self, wait: fn()) -> u8 { wait(); self.index += 1; self.tokens[self.index - 1] }
}
"#;

const MAIN: &str = r#"
struct Borrowed<'a>(&'a u8);
impl std::hash::Hash for Borrowed<'static> { fn hash<H: std::hash::Hasher>(&self, _: &mut H) {} }
union Raw<'a> { borrowed: std::mem::ManuallyDrop<Borrowed<'a>> }
impl std::hash::Hash for Raw<'static> { fn hash<H: std::hash::Hasher>(&self, _: &mut H) {} }
fn refuses(_raw: Raw<'_>) {}
parser::constant!(local);
fn main() {
    fn nested() -> u8 { parser::one() + local() }
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).unwrap();
    let mut parser = parser::Parser::new(line.as_bytes()).clone();
    let first = parser.statement(|| std::thread::sleep(std::time::Duration::from_millis(100)));
    refuses(Raw { borrowed: std::mem::ManuallyDrop::new(Borrowed(&first)) });
    println!("{} {} {}:{} {:?} {}", first as char, nested(), file!(), line!(), std::env::args().nth(1), parser::SOURCE);
    std::process::exit(7);
}
"#;

#[test]
fn a_dependency_is_audited_with_no_edits_and_the_program_is_as_it_was() {
    let project = Project::new(
        "whole",
        &[
            (
                "Cargo.toml",
                "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\nparser.path = 'parser'\n[workspace]\nexclude = ['parser']",
            ),
            ("src/main.rs", MAIN),
            ("parser/Cargo.toml", "[package]\nname = 'parser'\nedition = '2015'\n[workspace]"),
            ("parser/src/lib.rs", PARSER),
            ("parser/src/data.rs", "fn data() {}"),
            ("parser/elsewhere/inner.rs", INNER),
        ],
    );
    let ran = project.audited("run -- --dep");
    assert_eq!(
        (ran.code, &*ran.stdout),
        (Some(7), "t 2 src/main.rs:15 Some(\"--dep\") fn data() {}\n"),
        "{}",
        ran.stderr
    );
    assert!(ran.stderr.replace('\n', " ").contains("--dep parser"), "{}", ran.stderr);

    let ran = project.audited("run --dep Parser");
    assert_eq!((ran.code, &*ran.stdout), (Some(7), "t 2 src/main.rs:15 None fn data() {}\n"), "{}", ran.stderr);
    let (report, methods) = (
        project.report(),
        ["clone", "expression", "new", "statement"].map(|name| format!("parser::inner::Parser::{name}")),
    );
    assert_eq!(
        project.functions(),
        [&["app::local", "app::main", "app::main::nested"].map(String::from)[..], &methods, &["parser::one".into()]]
            .concat()
    );
    let first = &report["findings"][0];
    assert!(
        first["func_name"] == methods[1] && first["location"].as_str().unwrap().ends_with("elsewhere/inner.rs:15"),
        "{first}"
    );
    assert!(first["detail"].as_str().unwrap().contains("self.tokens, self.index"), "{first}");
    assert!(
        ["refuses (src/main.rs:6)", "two ("].iter().all(|name| report["limits"].to_string().contains(name)),
        "{}",
        report["limits"]
    );

    let ran = project.audited("run --dep parser --only Parser::* --skip new");
    assert!(!ran.stderr.contains("Compiling") && project.functions().len() == 3, "{}", ran.stderr);
    let mut left: Vec<_> = fs::read_dir(&project.0)
        .unwrap()
        .chain(fs::read_dir(project.0.join("target")).unwrap())
        .map(|entry| entry.unwrap().file_name())
        .collect();
    left.sort();
    assert_eq!(left, ["Cargo.toml", "audit-output", "audited", "parser", "src", "target"]);
}

/// Its checks share one project, as building an optimised runtime is most of their time.
#[test]
fn a_project_that_depends_on_audited() {
    let manifest = "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\naudited.path = '../copy'\nplain.path = '../plain'\n[workspace]";
    let library = "/// ```\n/// app::load(1);\n/// ```\npub fn load(n: u8) -> u8 { marked(n) }\n#[audited::audited(name = \"mine\")] fn marked(n: u8) -> u8 { n }";
    let test = "#[test] fn loads() { app::load(1); }";
    let project = Project::new(
        "with-audited/app",
        &[
            ("Cargo.toml", manifest),
            ("src/lib.rs", library),
            ("src/main.rs", "fn main() { plain::one(); }"),
            ("tests/a.rs", test),
            ("tests/b.rs", test),
            ("../plain/Cargo.toml", "[package]\nname = 'plain'\nedition = '2024'\n[workspace]"),
            ("../plain/src/lib.rs", "pub fn one() -> u8 { 1 }"),
        ],
    );
    let (ours, copy) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), project.0.join("../copy"));
    fs::create_dir_all(&copy).unwrap();
    let parts =
        ["Cargo.toml", "README.md", "docs", "src", "audit-cli", "audit-macros", "audit-report", "audit-runtime"];
    assert!(Command::new("cp").arg("-Rp").args(parts).arg(&copy).current_dir(ours).status().unwrap().success());

    test_binaries_make_one_report_and_hand_written_options_win(&project);
    a_dependency_is_built_again_when_audited_has_changed(&project, &copy);
}

fn test_binaries_make_one_report_and_hand_written_options_win(project: &Project) {
    let ran = project.audited("test");
    assert!(ran.code == Some(0) && ran.stderr.matches("AUDIT SUMMARY").count() == 1, "{}", ran.stderr);
    assert_eq!(project.functions(), ["a::loads", "app::load", "b::loads", "mine"]);
    let load = project.report()["multipliers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["func_name"] == "app::load")
        .cloned()
        .unwrap();
    assert_eq!((&load["call_count"], &load["repeat_count"]), (&3.into(), &2.into()));
    assert!(!project.audited("test --tests").stderr.contains("Compiling"));
}

fn a_dependency_is_built_again_when_audited_has_changed(project: &Project, copy: &Path) {
    // The build folder is kept, so the change must be a new one each time.
    for addition in [String::new(), format!("#[doc(hidden)] pub fn added_by_{}() {{}}", std::process::id())] {
        write!(fs::File::options().append(true).open(copy.join("src/lib.rs")).unwrap(), "{addition}").unwrap();
        let ran = project.audited("run --dep plain");
        assert!(ran.code == Some(0) && project.functions() == ["app::main", "plain::one"], "{}", ran.stderr);
    }
}

#[test]
fn mistakes_get_a_clear_error() {
    let ran = Project(tempfile::tempdir().unwrap().path().parent().unwrap().into()).audited("run");
    assert!(ran.code == Some(2) && ran.stderr.contains("not a cargo project"), "{}", ran.stderr);
    let project = Project::new(
        "broken",
        &[
            ("Cargo.toml", "[package]\nname = 'application'\nedition = '2024'\n[workspace]"),
            ("src/main.rs", "fn main() { let n: u8 = \"1\"; }"),
        ],
    );
    assert!(project.audited("run --dep aplication").stderr.contains("no such dependency; did you mean application?"));
    let ran = project.audited("run");
    assert!(
        ran.code == Some(101)
            && ran.stderr.contains("src/main.rs:1:25")
            && ran.stderr.contains("does not build")
            && !ran.stderr.contains("__audited"),
        "{}",
        ran.stderr
    );
}
