//! The environment variables, read once.

use siphasher::sip::SipHasher24;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::OnceLock;

const DEFAULT_MEGABYTES: usize = 64;

/// What `CORESET_DEBUG` asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// Off until `enable()`.
    Unset,
    Never,
    Report,
    Live,
}

impl Mode {
    /// Allocates nothing, so that a program that is switched off cannot tell.
    pub fn parse(value: &[u8]) -> Option<Self> {
        let value = value.trim_ascii();
        let is_any = |words: &[&str]| words.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()));
        [
            (&[""][..], Self::Unset),
            (&["0", "false", "no", "off"], Self::Never),
            (&["report"], Self::Report),
            (&["1", "true", "yes", "on"], Self::Live),
        ]
        .into_iter()
        .find_map(|(words, mode)| is_any(words).then_some(mode))
    }
}

/// Every setting but the switch itself.
#[derive(Debug)]
pub struct Settings {
    /// Where reports and recordings go, unless the program says otherwise.
    pub output_dir: PathBuf,
    /// The folder in which `cargo audited` collects the recordings of one command.
    pub handover_dir: Option<PathBuf>,
    /// Stream every call to a file.
    pub call_log: bool,
    pub(crate) log_dir: Option<PathBuf>,
    pub(crate) time_every_call: bool,
    pub(crate) memory: usize,
    /// Other processes may have the same key, so inputs are worth saving for a merge.
    pub(crate) key_is_shared: bool,
    /// The patterns of `cargo audited --only` and `--skip`.
    only: Vec<String>,
    skip: Vec<String>,
    key: SipHasher24,
}

/// The settings of this process.
pub fn settings() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| Settings::read(|name| std::env::var_os(name), crate::log::warn))
}

impl Settings {
    fn read(variable: impl Fn(&str) -> Option<OsString>, mut warn: impl FnMut(&str)) -> Self {
        let value = |name: &str| {
            let value = variable(name)?;
            let trimmed = value.to_str().map(|text| OsString::from(text.trim())).unwrap_or(value);
            Some(trimmed).filter(|value| !value.is_empty())
        };
        let folder = |name| value(name).map(|path| absolute(path.into()));
        let mut is_word = |name, word: &str| {
            let Some(given) = value(name) else { return false };
            let matches = given.eq_ignore_ascii_case(word);
            if !matches {
                warn(&format!("{name}={given:?} is ignored: its only value is `{word}`"));
            }
            matches
        };
        let call_log = is_word("CORESET_DEBUG_CALL_LOG", "all");
        let time_every_call = is_word("CORESET_DEBUG_TIMING", "every") || call_log;
        let megabytes = value("CORESET_DEBUG_MEMORY_MB").and_then(|given| {
            let number = given.to_str().and_then(|text| text.parse().ok()).filter(|&number: &usize| number > 0);
            if number.is_none() {
                warn(&format!(
                    "CORESET_DEBUG_MEMORY_MB={given:?} is not a whole number above 0; using {DEFAULT_MEGABYTES}"
                ));
            }
            number
        });
        let patterns = |name| value(name).unwrap_or_default().to_string_lossy().lines().map(str::to_owned).collect();
        let secret = value("CORESET_DEBUG_KEY");
        let key_half = |half| match &secret {
            Some(secret) => SipHasher24::new_with_keys(half, 0).hash(secret.as_encoded_bytes()),
            None => RandomState::new().hash_one(half),
        };
        Self {
            output_dir: folder("CORESET_DEBUG_OUTPUT_DIR").unwrap_or_else(|| absolute("audit-output".into())),
            handover_dir: folder("CORESET_DEBUG_HANDOVER_DIR"),
            call_log,
            log_dir: folder("CORESET_DEBUG_LOG_DIR"),
            time_every_call,
            memory: megabytes.unwrap_or(DEFAULT_MEGABYTES).saturating_mul(1 << 20),
            key_is_shared: secret.is_some(),
            only: patterns("CORESET_DEBUG_ONLY"),
            skip: patterns("CORESET_DEBUG_SKIP"),
            key: SipHasher24::new_with_keys(key_half(0), key_half(1)),
        }
    }

    /// What may be written of a fingerprint: without the key, nobody can test a guess against it.
    pub(crate) fn disguise(&self, fingerprint: u64) -> u64 {
        self.key.hash(&fingerprint.to_le_bytes())
    }

    /// Whether `--only` and `--skip` leave out a function of this name in this file.
    pub(crate) fn leaves_out(&self, name: &str, file: &str) -> bool {
        let matches = |pattern: &String| {
            let text = if pattern.contains('/') || pattern.ends_with(".rs") { file } else { name };
            crate::names::matches(pattern, text)
        };
        self.skip.iter().any(matches) || !(self.only.is_empty() || self.only.iter().any(matches))
    }

    pub(crate) fn key_id(&self) -> u64 {
        self.key.hash(b"key")
    }
}

/// Resolves a folder now, so that it stays put when the program changes its working folder.
pub fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        let mut warnings = Vec::new();
        let variable = |name: &str| variables.iter().find(|pair| name.ends_with(pair.0)).map(|pair| pair.1.into());
        (Settings::read(variable, |text| warnings.push(text.to_owned())), warnings)
    }

    #[test]
    fn case_and_outer_spaces_do_not_matter() {
        assert_eq!(Mode::parse(b" True\r\n"), Some(Mode::Live));
        assert_eq!(Mode::parse(b"OFF"), Some(Mode::Never));
        assert_eq!(Mode::parse(b"  "), Some(Mode::Unset));
        assert_eq!(Mode::parse(b"2"), None);
        let (settings, warnings) = read(&[("TIMING", " Every\r"), ("MEMORY_MB", " 8 ")]);
        assert_eq!((settings.time_every_call, settings.memory, warnings.len()), (true, 8 << 20, 0));
    }

    #[test]
    fn a_bad_value_is_named_and_the_default_holds() {
        let (settings, warnings) = read(&[("CALL_LOG", "some"), ("MEMORY_MB", "-1")]);
        assert_eq!((settings.call_log, settings.memory), (false, 64 << 20));
        assert!(warnings[0].contains("`all`") && warnings[1].contains("\"-1\""), "{warnings:?}");
    }

    #[test]
    fn only_a_shared_key_gives_equal_fingerprints() {
        let disguised = |variables| read(variables).0.disguise(7);
        assert_eq!(disguised(&[("KEY", "a")]), disguised(&[("KEY", " a ")]));
        assert_ne!(disguised(&[("KEY", "a")]), disguised(&[("KEY", "b")]));
        assert_ne!(disguised(&[]), disguised(&[]));
    }
}
