//! Picks our own flags out of cargo's.

use anyhow::{Context, Result};
use std::ffi::OsString;

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    pub deps: Vec<String>,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub target_dir: Vec<String>,
    /// The platform to build for, from the flag or from cargo's settings.
    pub target: Option<String>,
    pub cargo: Vec<OsString>,
    /// From `--` on.
    pub program: Vec<OsString>,
}

impl Arguments {
    pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let (mut parsed, mut words) = (Self::default(), words.into_iter().peekable());
        while let Some(word) = words.next_if(|word| word != "--") {
            let text = word.to_string_lossy();
            let (flag, value) =
                text.split_once('=').map_or((&*text, None), |(flag, value)| (flag, Some(value.to_owned())));
            let list = match flag {
                "--dep" => &mut parsed.deps,
                "--only" => &mut parsed.only,
                "--skip" => &mut parsed.skip,
                "--target-dir" => &mut parsed.target_dir,
                _ => {
                    parsed.cargo.push(word);
                    continue;
                }
            };
            let next = || {
                Some(words.next_if(|word| !word.to_string_lossy().starts_with("--"))?.to_string_lossy().into_owned())
            };
            list.push(
                value
                    .or_else(next)
                    .map(|value| value.trim().to_owned())
                    .filter(|value| !value.is_empty())
                    .with_context(|| format!("`{flag}` needs a value"))?,
            );
        }
        parsed.deps =
            parsed.deps.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect();
        parsed.program = words.collect();
        let configured = || Some(cargo_config2::Config::load().ok()?.build.target?.first()?.triple().to_owned());
        parsed.target = parsed.cargo_flags(&["--target"], true).pop().and_then(|flag| flag.1).or_else(configured);
        Ok(parsed)
    }

    /// Each of cargo's flags that is among `names`, with its value if `takes_value`.
    pub fn cargo_flags(&self, names: &[&str], takes_value: bool) -> Vec<(String, Option<String>)> {
        let words: Vec<_> = self.cargo.iter().map(|word| word.to_string_lossy()).collect();
        let flags = words.iter().enumerate().filter_map(|(at, word)| {
            // A short flag's value can follow it at once.
            if let Some((flag, value)) = word
                .split_at_checked(2)
                .filter(|(flag, value)| takes_value && names.contains(flag) && !value.is_empty())
            {
                return Some((flag.to_owned(), Some(value.trim_start_matches('=').to_owned())));
            }
            let (flag, value) = word
                .split_once('=')
                .map_or((&**word, words.get(at + 1).map(|next| &**next)), |(flag, value)| (flag, Some(value)));
            names.contains(&flag).then(|| (flag.to_owned(), value.filter(|_| takes_value).map(str::to_owned)))
        });
        flags.collect()
    }

    /// The same, as words to pass on.
    pub fn forwarded(&self, with_values: &[&str], switches: &[&str]) -> Vec<String> {
        let flags = self.cargo_flags(with_values, true).into_iter().chain(self.cargo_flags(switches, false));
        flags.flat_map(|(flag, value)| std::iter::once(flag).chain(value)).collect()
    }
}

#[test]
fn our_flags_are_taken_out_up_to_the_double_dash() {
    let parse = |line: &str| Arguments::parse(line.split(' ').map(OsString::from));
    let parsed = parse("--release --dep a,b --skip=x -F f -- --skip y").unwrap();
    assert_eq!(
        (parsed.deps.join("+"), parsed.skip.join("+"), parsed.cargo.len(), parsed.program.len()),
        ("a+b".into(), "x".into(), 3, 3)
    );
    assert_eq!(parsed.forwarded(&["-F"], &["--release"]), ["-F", "f", "--release"]);
    assert_eq!(parse("--dep --release").unwrap_err().to_string(), "`--dep` needs a value");
}
