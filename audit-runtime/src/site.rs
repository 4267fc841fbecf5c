//! The places in a program that make calls, and the numbers by which the collector knows them.

use crate::clock::{MILLISECOND, Nanos};
use crate::recording::{Declaration, Mutates, Origin};
use crate::sync::lock;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// How many different run-time names get a row of their own.
pub(crate) const MAX_NAMES: usize = 4096;
/// Longer names are cut.
pub(crate) const MAX_NAME_BYTES: usize = 200;
pub(crate) const OTHER_NAMES: &str = "(other names)";

/// What the macro knows of a function.
#[doc(hidden)]
pub struct Source {
    /// The `type_name` of an item nested in the function.
    pub path: fn() -> &'static str,
    pub name: Option<&'static str>,
    pub file: &'static str,
    pub line: u32,
    /// The names of the arguments that are read.
    pub labels: &'static [&'static str],
    pub origin: Origin,
    pub stage: Option<&'static str>,
    pub accept: Option<&'static str>,
    pub scope: bool,
    pub shows: bool,
    pub mutates: Mutates,
    /// It has an argument or a result, so its calls can be repeats.
    pub has_input: bool,
    /// Uninstrumented dependencies, with commas between them.
    pub uses: &'static str,
    /// Its crate has `panic = "abort"`, which a runtime that was built apart cannot know.
    pub aborts: bool,
}

impl Source {
    /// A function with no options.
    pub const PLAIN: Self = Self {
        path: || "",
        name: None,
        file: "",
        line: 0,
        labels: &["input"],
        origin: Origin::Attribute,
        stage: None,
        accept: None,
        scope: false,
        shows: false,
        mutates: Mutates::Nothing,
        has_input: true,
        uses: "",
        aborts: false,
    };
}

/// One function, or one run-time name in one stage.
pub struct Site {
    /// 0 until the first call.
    id: AtomicU32,
    /// The id of the site whose row this one shares. One name can come with many stages.
    function: AtomicU32,
    aside: AtomicBool,
    pub(crate) source: Source,
}

struct Registry {
    sites: Vec<&'static Site>,
    named: BTreeMap<(Origin, &'static str, Option<&'static str>), &'static Site>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { sites: Vec::new(), named: BTreeMap::new() });
static ASIDE: Mutex<Vec<&'static Site>> = Mutex::new(Vec::new());

impl Site {
    /// A site that has made no call yet.
    pub const fn new(source: Source) -> Self {
        Self { id: AtomicU32::new(0), function: AtomicU32::new(0), aside: AtomicBool::new(false), source }
    }

    #[inline]
    pub(crate) fn id(&self) -> u32 {
        self.id.load(Relaxed)
    }

    /// Gives the site its id, and returns that of its function.
    pub(crate) fn register(&'static self) -> u32 {
        lock(&REGISTRY).add(self, None)
    }

    /// The site for a run-time name. Past the limit, new names share one.
    pub(crate) fn named(origin: Origin, name: &str, stage: Option<&str>, at: &'static Location) -> &'static Site {
        let cut = |text| cut_to(text, MAX_NAME_BYTES);
        let (mut name, mut stage) = (cut(name), stage.map(cut));
        let mut registry = lock(&REGISTRY);
        let find = |registry: &Registry, name, stage| {
            let named: &BTreeMap<(Origin, &str, Option<&str>), &'static Site> = &registry.named;
            named.get(&(origin, name, stage)).copied()
        };
        if registry.named.len() >= MAX_NAMES && find(&registry, name, stage).is_none() {
            (name, stage) = (OTHER_NAMES, None);
        }
        if let Some(site) = find(&registry, name, stage) {
            return site;
        }
        let keep = |text: &str| &*text.to_owned().leak();
        let (name, stage) = (keep(name), stage.map(keep));
        let has_input = origin == Origin::Tracked && name != OTHER_NAMES;
        let source =
            Source { name: Some(name), file: at.file(), line: at.line(), origin, stage, has_input, ..Source::PLAIN };
        let site = &*Box::leak(Box::new(Site::new(source)));
        let namesake =
            registry.named.range((origin, name, None)..).next().filter(|(key, _)| (key.0, key.1) == (origin, name));
        let function = namesake.map(|(_, site)| site.function.load(Relaxed));
        registry.add(site, function);
        registry.named.insert((origin, name, stage), site);
        site
    }

    /// Whether this is where the names past the limit go.
    pub(crate) fn is_overflow(&self) -> bool {
        self.source.name == Some(OTHER_NAMES)
    }

    #[inline]
    pub(crate) fn is_aside(&self) -> bool {
        self.aside.load(Relaxed)
    }

    /// Whether the command line leaves this function out. If so, it is never asked again.
    pub(crate) fn is_left_out(&self) -> bool {
        let is_out = self.source.origin == Origin::Instrumented
            && crate::settings().leaves_out(&self.declaration().plain_name(), self.source.file);
        self.aside.fetch_or(is_out, Relaxed);
        is_out
    }

    /// Stops recording this function for a while.
    pub(crate) fn step_aside(&'static self) {
        if !self.aside.swap(true, Relaxed) {
            lock(&ASIDE).push(self);
        }
    }

    pub(crate) fn declaration(&self) -> Declaration {
        let source = &self.source;
        Declaration {
            path: (source.path)().rsplit_once("::").unwrap_or_default().0.to_owned(),
            name: source.name.map(str::to_owned),
            file: source.file.to_owned(),
            line: source.line,
            origin: source.origin,
            accept: source.accept.map(str::to_owned),
            mutates: source.mutates,
            uses: source.uses.split_terminator(',').map(str::to_owned).collect(),
        }
    }
}

impl Registry {
    fn add(&mut self, site: &'static Site, function: Option<u32>) -> u32 {
        if site.id() == 0 {
            self.sites.push(site);
            let id = self.sites.len() as u32;
            site.function.store(function.unwrap_or(id), Relaxed);
            site.id.store(id, Relaxed);
            crate::fingerprint::note_new_site(site.source.aborts);
        }
        site.function.load(Relaxed)
    }
}

/// Now and then, gives trivial functions another chance: they may have become costly since.
pub(crate) fn readmit_trivial(now: Nanos) {
    static NEXT: AtomicU64 = AtomicU64::new(100 * MILLISECOND);
    if now >= NEXT.load(Relaxed) {
        NEXT.store(now + now.min(2_000 * MILLISECOND), Relaxed);
        lock(&ASIDE).drain(..).for_each(|site| site.aside.store(false, Relaxed));
    }
}

pub(crate) fn cut_to(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
