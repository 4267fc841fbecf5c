//! A copy of a crate's sources with the attribute and the derive put in. Nothing moves to another
//! line, so locations stay the original's.

use super::scan::{Item, Kind, scan};
use crate::plan::{Function, Package};
use anyhow::Result;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// The name under which the compiler is given the runtime.
pub const EXTERN: &str = "__audited_runtime";
const DOES_NOT_COMPILE: &str = "they do not compile with the attribute";

pub struct Mirror {
    pub folder: PathBuf,
    files: Vec<File>,
}

struct File {
    /// As the compiler names it.
    path: PathBuf,
    text: String,
    items: Vec<Item>,
    is_root: bool,
}

impl Mirror {
    /// Copies `paths`, of which the first is the crate's root.
    pub fn new(folder: PathBuf, paths: &[PathBuf], plan: &Package) -> Result<Self> {
        let mut mirror = Self { folder, files: Vec::new() };
        let mut data_files = Vec::new();
        for path in paths.iter().filter(|path| path.is_file()) {
            let (bytes, copy) = (fs::read(path)?, mirror.place(path)?);
            fs::create_dir_all(copy.parent().unwrap_or(&mirror.folder))?;
            fs::write(copy, &bytes)?;
            let Some(text) =
                String::from_utf8(bytes).ok().filter(|_| path.extension().is_some_and(|extension| extension == "rs"))
            else {
                continue;
            };
            let text = text.trim_start_matches('\u{feff}');
            let text = if text.starts_with("#!/") { text.replacen("#!", "//", 1) } else { text.to_owned() };
            let scan = scan(&text, &plan.plain_dependencies).unwrap_or_default();
            data_files.extend(scan.data_files);
            mirror.files.push(File { path: path.clone(), text, items: scan.items, is_root: *path == paths[0] });
        }
        mirror.files.retain(|file| {
            file.is_root
                || !data_files.iter().any(|name| {
                    name.ends_with(".rs")
                        && audit_runtime::matches(&format!("/{name}$"), &format!("/{}$", file.path.display()))
                })
        });
        Ok(mirror)
    }

    /// Where a file's copy is. The whole path is kept, so that `#[path = "../…"]` still leads there.
    pub fn place(&self, path: &Path) -> Result<PathBuf> {
        let absolute = std::path::absolute(path)?;
        Ok(self.folder.join(
            absolute
                .components()
                .filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir))
                .collect::<PathBuf>(),
        ))
    }

    pub fn write(&self) -> Result<()> {
        self.files.iter().try_for_each(|file| Ok(fs::write(self.place(&file.path)?, file.annotated())?))
    }

    /// The innermost item that is still annotated at a line, by the indexes of its file and itself.
    pub fn item_at(&self, path: &Path, line: usize) -> Option<(usize, usize)> {
        let file = self
            .files
            .iter()
            .position(|file| std::path::absolute(&file.path).ok() == std::path::absolute(path).ok())?;
        let around = self.files[file]
            .items
            .iter()
            .enumerate()
            .filter(|(_, item)| item.left_out.is_none() && item.lines.contains(&line));
        Some((file, around.min_by_key(|(_, item)| item.lines.end() - item.lines.start())?.0))
    }

    pub fn leave_out(&mut self, (file, item): (usize, usize)) {
        self.files[file].items[item].left_out = Some(DOES_NOT_COMPILE);
    }

    /// For an error that points at nothing of ours: leaves out the likeliest kind of item that is
    /// still there, and says if there was any.
    pub fn leave_out_more(&mut self) -> bool {
        let kinds: [fn(&Item) -> bool; 4] = [
            |item| item.is_async,
            |item| item.in_macro || item.kind == Kind::DerivedClone,
            |item| !matches!(item.kind, Kind::Function(_)),
            |_| true,
        ];
        kinds.into_iter().any(|is_of_kind| {
            let items = self.files.iter_mut().flat_map(|file| &mut file.items);
            items
                .filter(|item| item.left_out.is_none() && is_of_kind(item))
                .map(|item| item.left_out = Some(DOES_NOT_COMPILE))
                .count()
                > 0
        })
    }

    /// Notes the files whose copies the compiler did not read, by the dependencies that it listed.
    pub fn leave_out_unread(&mut self, dep_info: &str) {
        let (dep_info, folder) = (dep_info.replace("\\ ", " "), self.folder.display().to_string());
        let was_copy_read = |path: &Path| {
            dep_info.lines().any(|line| {
                line.starts_with(&folder)
                    && line
                        .strip_suffix(':')
                        .is_some_and(|line| Path::new(line).ends_with(path.strip_prefix("/").unwrap_or(path)))
            })
        };
        for item in self.files.iter_mut().filter(|file| !was_copy_read(&file.path)).flat_map(|file| &mut file.items) {
            item.left_out.get_or_insert("their file is included by an absolute path, as generated code is");
        }
    }

    pub fn functions(&self) -> Vec<Function> {
        let items = self.files.iter().flat_map(|file| file.items.iter().map(move |item| (file, item)));
        let describe = |(file, item): (&File, &Item)| Function {
            label: format!("{} ({}:{})", item.name, file.path.display(), item.line),
            left_out: item.left_out.map(str::to_owned),
        };
        items.filter(|(_, item)| matches!(item.kind, Kind::Function(_))).map(describe).collect()
    }
}

impl File {
    fn annotated(&self) -> String {
        let mut items: Vec<_> = self.items.iter().filter(|item| item.left_out.is_none()).collect();
        items.sort_by_key(|item| item.at.start);
        // The attribute and the wrapper of an async function each take a step of this limit.
        let needs_limit = self.is_root && !self.text.contains("recursion_limit");
        let (mut text, mut copied) = (if needs_limit { "#![recursion_limit = \"512\"]" } else { "" }.to_owned(), 0);
        for item in items {
            text += &self.text[copied..item.at.start];
            text += &annotation(item);
            copied = item.at.end;
        }
        text += &self.text[copied..];
        if self.is_root {
            // Public, so that an exported macro can reach it from a crate that is not instrumented.
            text += &format!("\n#[doc(hidden)] pub extern crate {EXTERN} as __audited;\n");
        }
        text
    }
}

fn annotation(item: &Item) -> String {
    let krate = if item.in_macro { "$crate::__audited" } else { "crate::__audited" };
    match &item.kind {
        Kind::Function(packages) => {
            let packages: Vec<_> = packages.iter().map(String::as_str).collect();
            format!("#[{krate}::audited(crate = {krate}, __unmarked, __uses = {:?})] ", packages.join(","))
        }
        Kind::Type => format!("#[derive({krate}::Fingerprint)] #[fingerprint(crate = {krate}, __unmarked)] "),
        Kind::DerivedClone => format!("{krate}::__private::AuditedClone"),
    }
}

#[test]
fn annotations_go_before_the_qualifiers_and_on_the_same_line() {
    let text = "#[derive(Clone)] pub(crate) struct A;\nconst fn c() {}\ntrait T { fn no_body(); }\n#[audited] impl A { fn own() {} }\n\
        #[inline] pub unsafe fn f<const N: u8>() -> B<{ N }> { fn nested() { dep::go() } }\nmacro_rules! m { ($v:vis $n:ident) => { $v fn $n() {} } }";
    let items = scan(text, &[("dep".to_owned(), "the-dep".to_owned())].into()).unwrap().items;
    let annotated = File { path: PathBuf::new(), text: text.to_owned(), items, is_root: false }
        .annotated()
        .replace("crate::__audited", "A");
    let expected = [
        "#[derive(A::__private::AuditedClone)] #[derive(A::Fingerprint)] #[fingerprint(crate = A, __unmarked)] pub(crate) struct A;",
        "const fn c() {}",
        "trait T { fn no_body(); }",
        "#[audited] impl A { fn own() {} }",
        "#[inline] #[A::audited(crate = A, __unmarked, __uses = \"the-dep\")] pub unsafe fn f<const N: u8>() -> B<{ N }> { #[A::audited(crate = A, __unmarked, __uses = \"the-dep\")] fn nested() { dep::go() } }",
        "macro_rules! m { ($v:vis $n:ident) => { #[$A::audited(crate = $A, __unmarked, __uses = \"the-dep\")] $v fn $n() {} } }",
    ];
    assert_eq!(annotated.lines().collect::<Vec<_>>(), expected);
}
