//! The commands that work on saved runs, and the files of format version 1.

use audit_report::store::{self, Saved};
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1-recording.json");
const REPORT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1-report.json");

struct Folder(tempfile::TempDir);

fn read(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("report.json", fs::read(REPORT).unwrap());
        folder.write("audit-output/runs/1.json", fs::read(RECORDING).unwrap());
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.0.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// The exit status, stdout and stderr.
    fn audited(&self, arguments: &str) -> (i32, String, String) {
        let output = Command::new(env!("CARGO_BIN_EXE_cargo-audited"))
            .arg("audited")
            .args(arguments.split(' '))
            .current_dir(&self.0)
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    fn stdout(&self, arguments: &str) -> String {
        let (code, stdout, stderr) = self.audited(arguments);
        assert_eq!(code, 0, "{arguments}: {stderr}");
        stdout
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.stdout(arguments)).unwrap()
    }
}

/// Later versions may add keys, but must lose nothing.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part
            .iter()
            .all(|(key, part)| key == "format_version" || whole.get(key).is_some_and(|whole| holds(whole, part))),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| holds(whole, part))
        }
        _ => whole == part,
    }
}

#[test]
fn files_of_version_1_open_whole() {
    let (Ok(Saved::Recording(recording)), Ok(Saved::Report(report))) =
        (store::load(RECORDING.as_ref()), store::load(REPORT.as_ref()))
    else {
        panic!()
    };
    assert!(holds(&json!(recording), &read(RECORDING)) && holds(&json!(report), &read(REPORT)));
    assert_eq!(audit_report::Report::from(&*recording).summary.total_calls, report.summary.total_calls);
}

#[test]
fn a_report_saved_again_by_an_editor_or_powershell_reads_the_same() {
    let (folder, text) = (Folder::new(), serde_json::to_string_pretty(&read(REPORT)).unwrap().replace('\n', "\r\n"));
    folder.write("editor.json", format!("\u{feff}{text}"));
    folder.write(
        "powershell.json",
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    for name in ["editor.json", "powershell.json"] {
        assert_eq!(folder.stdout(&format!("show {name}")), folder.stdout("show report.json"));
    }
}

#[test]
fn a_bad_file_gets_one_line_that_names_it_and_the_cause() {
    let (folder, text) = (Folder::new(), fs::read_to_string(RECORDING).unwrap());
    let deep = format!(
        r#"{{"format_version":1,"findings":[],"timing_tree":{}{}}}"#,
        r#"[{"children":"#.repeat(100_000),
        "[]".to_owned() + &"}]".repeat(100_000)
    );
    let files = [
        ("empty", " ", "empty"),
        ("cut", &text[..text.len() / 2], "cut short"),
        ("foreign", r#"{"name":"x"}"#, "no report"),
        ("newer", r#"{"format_version":2}"#, "newer"),
        ("tangled", &text.replacen(r#""parent":null"#, r#""parent":9999"#, 1), "damaged"),
        ("deep", &deep, "recursion limit"),
    ];
    files.iter().for_each(|(name, text, _)| folder.write(&format!("{name}.json"), text));
    for (name, _, cause) in files.into_iter().chain([("missing", "", "check the path")]) {
        for command in ["show", "html", "check", "merge", "export", "trend", "watch", "diff report.json"] {
            let (code, _, stderr) = folder.audited(&format!("{command} {name}.json"));
            assert!(
                code == 2
                    && stderr.lines().count() == 1
                    && stderr.contains(&format!("{name}.json"))
                    && stderr.contains(cause),
                "{command}: {stderr}"
            );
        }
    }
}

#[test]
fn names_stay_text_in_every_output() {
    let folder = Folder::new();
    folder.write(
        "odd.json",
        fs::read_to_string(RECORDING).unwrap().replace("\"solve\"", r#""=cmd()</script>a;b|\u001b[2J""#),
    );
    assert!(folder.stdout("show odd.json --format csv").contains("\n\"'=cmd()</script>a;b|\\u{1b}[2J\","));
    assert!(folder.stdout("show odd.json --format markdown").contains("=cmd()&#60;/script&#62;a;b\\|"));
    assert!(folder.stdout("export odd.json --format stacks").contains("a；b"));
    assert!(
        ["show odd.json", "diff report.json odd.json", "export odd.json"]
            .iter()
            .all(|command| !folder.stdout(command).contains('\x1b'))
    );
    folder.stdout("html odd.json -o page.html");
    assert_eq!(fs::read_to_string(folder.0.path().join("page.html")).unwrap().matches("</script>").count(), 2);
}

#[test]
fn show_narrows() {
    let folder = Folder::new();
    let names = |filter: &str| {
        folder.json(&format!("show --format JSON {filter}"))["summary"]["functions"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (names("--function fix*LOAD"), names("--stage solving"), names("--top 2").len()),
        (vec!["fixture::load".into()], vec!["solve".into()], 2)
    );
    assert_eq!(folder.json("show --format json --depth 1")["timing_tree"][0]["children"], json!([]));
    assert_eq!(folder.audited("show --function nothing").0, 2);
}

#[test]
fn check_gates_on_counts() {
    let folder = Folder::new();
    let mut clean = read(REPORT);
    clean["multipliers"] = json!([]);
    folder.write("clean.json", clean.to_string());
    let codes = ["check", "check clean.json", "check --baseline report.json", "check --baseline clean.json"]
        .map(|command| folder.audited(command).0);
    assert_eq!(codes, [1, 0, 0, 1]);
    for (budgets, code) in [
        ("\u{feff}[functions.load]\r\nrepeats = 4", 0),
        ("[functions.load]\nrepeats = 3", 1),
        ("[total]\ncalls = 1", 1),
        ("[functions.lod]\ncalls = 9", 2),
        ("[total]\ncals = 1", 2),
        ("", 2),
    ] {
        folder.write("audited.toml", budgets);
        assert_eq!(folder.audited("check --format markdown").0, code, "{budgets}");
    }
}

#[test]
fn diff_tells_change_from_noise_and_finds_growth() {
    let folder = Folder::new();
    let mut later = read(REPORT);
    for (name, factor) in [("fixture::load", 16.0), ("solve", 1.05)] {
        let time = &mut later["summary"]["functions"][name]["total_duration"];
        *time = json!(time.as_f64().unwrap() * factor);
    }
    (later["multipliers"], later["findings"]) = (json!([]), json!([]));
    folder.write("later.json", later.to_string());
    let diff = folder.json("diff report.json later.json --format json");
    assert_eq!(
        (diff["functions"].as_array().unwrap().len(), &diff["fixed"][0]["func_name"], &diff["new"]),
        (1, &json!("fixture::load"), &json!([]))
    );
    assert!(folder.stdout("diff report.json later.json --sizes 100,400").contains("n^2.0 superlinear"));
}

#[test]
fn merge_and_trend_take_a_folders_runs() {
    let folder = Folder::new();
    let mut other = read(RECORDING);
    (other["run"]["started_at"], other["run"]["key_id"]) = (json!(1), json!(1));
    folder.write("audit-output/runs/2.json", other.to_string());
    assert!(
        folder
            .stdout("merge audit-output audit-output/runs/1.json")
            .replace("\n       ", "")
            .contains("did not all share a CORESET_DEBUG_KEY")
    );
    let calls =
        |path: &str| folder.json(&format!("show {path} --format json"))["summary"]["total_calls"].as_u64().unwrap();
    assert_eq!((calls("audit-output/merged"), folder.stdout("trend").lines().count()), (2 * calls("report.json"), 4));
}

#[test]
fn watch_follows_a_run_to_its_end() {
    use std::io::{BufRead, BufReader};
    let (folder, mut running) = (Folder::new(), read(REPORT));
    running["partial"] = json!(true);
    let path = store::report_path(&folder.0.path().join("audit-output"));
    store::save(&path, &running).unwrap();
    let mut watch = Command::new(env!("CARGO_BIN_EXE_cargo-audited"))
        .arg("watch")
        .current_dir(&folder.0)
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("is running.")));
    std::thread::sleep(std::time::Duration::from_millis(50));
    store::save(&path, &read(REPORT)).unwrap();
    assert!(lines.any(|line| line.ends_with("has ended.")) && watch.wait().unwrap().success());
}
