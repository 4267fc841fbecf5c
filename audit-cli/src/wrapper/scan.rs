//! Finds the functions and types of a source file, from its tokens.
//!
//! A syntax tree would not do: the body of a `macro_rules!` is no Rust until it is expanded.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

#[derive(Debug, PartialEq)]
pub enum Kind {
    /// With the uninstrumented packages that it seems to call.
    Function(BTreeSet<String>),
    Type,
    /// The word `Clone` in a `derive`, where the type can be compared.
    DerivedClone,
}

#[derive(Debug)]
pub struct Item {
    pub kind: Kind,
    pub name: String,
    /// The bytes that its annotation replaces; mostly none.
    pub at: Range<usize>,
    /// The line of its keyword, and all its lines from its first attribute on.
    pub line: usize,
    pub lines: RangeInclusive<usize>,
    pub in_macro: bool,
    pub is_async: bool,
    pub left_out: Option<&'static str>,
}

#[derive(Default)]
pub struct Scan {
    pub items: Vec<Item>,
    /// Patterns for the files that it includes as data, which have to stay as they are.
    pub data_files: Vec<String>,
    /// Names that lead to an uninstrumented package: the crate's own, and what is imported from it.
    packages: BTreeMap<String, String>,
    packages_in_file: BTreeSet<String>,
}

#[derive(Clone, Default)]
struct Surroundings {
    /// Inside a `macro_rules!`: its fragments that are a visibility.
    macro_visibilities: Option<BTreeSet<String>>,
    /// A hand-written attribute covers the functions here.
    is_marked: bool,
    left_out: Option<&'static str>,
}

pub fn scan(source: &str, plain_dependencies: &BTreeMap<String, String>) -> Option<Scan> {
    let tokens: TokenStream = source.parse().ok()?;
    let mut scan = Scan { packages: plain_dependencies.clone(), ..Scan::default() };
    scan.packages_in_file = scan.packages_named(&flat(tokens.clone()));
    scan.note_imports(&flat(tokens.clone()));
    scan.walk(&flat(tokens), &Surroundings::default());
    Some(scan)
}

fn flat(tokens: TokenStream) -> Vec<TokenTree> {
    tokens.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(word) => word == text,
        TokenTree::Punct(mark) => text.len() == 1 && text.starts_with(mark.as_char()),
        _ => false,
    }
}

fn is_any(token: &TokenTree, texts: &[&str]) -> bool {
    texts.iter().any(|text| is(token, text))
}

fn group(token: &TokenTree, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    if let TokenTree::Group(group) = token
        && group.delimiter() == delimiter
    {
        Some(flat(group.stream()))
    } else {
        None
    }
}

/// Every token, with groups opened.
fn leaves(tokens: &[TokenTree]) -> Vec<TokenTree> {
    tokens
        .iter()
        .flat_map(
            |token| {
                if let TokenTree::Group(group) = token { leaves(&flat(group.stream())) } else { vec![token.clone()] }
            },
        )
        .collect()
}

fn has(tokens: &[TokenTree], word: &str) -> bool {
    leaves(tokens).iter().any(|token| is(token, word))
}

/// Whether code can come by a value that is not the standard library's: through a type, a static or a function of its crate.
fn may_hold_foreign_value(tokens: &[TokenTree]) -> bool {
    const STANDARD: [&str; 9] = ["Vec", "String", "Box", "Option", "Some", "None", "Result", "Ok", "Err"];
    const KEYWORDS: [&str; 6] = ["if", "in", "while", "match", "return", "let"];
    let is_standard_path = |before: &[TokenTree]| {
        let mut path = before.rchunks_exact(3).take_while(|segment| is(&segment[1], ":") && is(&segment[2], ":"));
        path.any(|segment| is_any(&segment[0], &["std", "core"]) || is_any(&segment[0], &STANDARD))
    };
    (0..tokens.len()).any(|at| match tokens.split_at(at) {
        (_, [TokenTree::Group(inside), ..]) => may_hold_foreign_value(&flat(inside.stream())),
        (before, [word @ TokenTree::Ident(name), after @ ..]) => {
            let is_called = after.first().is_some_and(|next| group(next, Delimiter::Parenthesis).is_some())
                && !before.last().is_some_and(|last| is(last, "."));
            (name == "self" || is_called || name.to_string().starts_with(char::is_uppercase))
                && !(is_any(word, &STANDARD) || is_any(word, &KEYWORDS) || is_standard_path(before))
        }
        _ => false,
    })
}

/// The index of the braces or the `;` that end the item at the start of `tokens`.
fn end_of_item(tokens: &[TokenTree]) -> usize {
    let mut depth = 0u32;
    let ends = (0..tokens.len()).find(|&at| {
        let closes = is(&tokens[at], ">") && !(at > 0 && is_any(&tokens[at - 1], &["-", "="]));
        depth = (depth + u32::from(is(&tokens[at], "<"))).saturating_sub(closes.into());
        is(&tokens[at], ";")
            || (depth == 0 && matches!(&tokens[at], TokenTree::Group(group) if group.delimiter() == Delimiter::Brace))
    });
    ends.unwrap_or(tokens.len() - 1)
}

impl Surroundings {
    /// Where the qualifiers before the keyword at `keyword` begin, and where its attributes do.
    fn starts(&self, tokens: &[TokenTree], keyword: usize) -> (usize, usize) {
        let is_visibility =
            |name: &TokenTree| self.macro_visibilities.as_ref().is_some_and(|names| names.contains(&name.to_string()));
        let is_qualifiers = |token| {
            group(token, Delimiter::Parenthesis)
                .is_some_and(|inside| inside.len() <= 4 && !inside.iter().any(|token| is_any(token, &["#", ";"])))
        };
        let mut start = keyword;
        loop {
            start -= match &tokens[..start] {
                [.., dollar, name] if is(dollar, "$") && is_visibility(name) => 2,
                [.., word] if is_any(word, &["pub", "const", "async", "unsafe", "safe", "default", "extern"]) => 1,
                [.., word, _] if is_any(word, &["pub", "extern"]) => 2,
                [.., dollar, inside, repeat] if is(dollar, "$") && is(repeat, "?") && is_qualifiers(inside) => 3,
                _ => break,
            };
        }
        let attributes = tokens[..start]
            .rchunks_exact(2)
            .take_while(|pair| is(&pair[0], "#") && group(&pair[1], Delimiter::Bracket).is_some());
        (start, start - 2 * attributes.count())
    }
}

impl Scan {
    fn packages_named(&self, tokens: &[TokenTree]) -> BTreeSet<String> {
        leaves(tokens).iter().filter_map(|token| self.packages.get(&token.to_string())).cloned().collect()
    }

    fn note_imports(&mut self, tokens: &[TokenTree]) {
        for statement in tokens.split(|token| is(token, ";")) {
            let path = leaves(
                statement
                    .rsplit(|token| is(token, "use"))
                    .next()
                    .filter(|path| path.len() < statement.len())
                    .unwrap_or_default(),
            );
            let mut names = path
                .iter()
                .filter(|token| matches!(token, TokenTree::Ident(_)) && !is_any(token, &["self", "as"]))
                .map(ToString::to_string);
            if let Some(package) = names.next().and_then(|root| self.packages.get(&root)).cloned() {
                self.packages.extend(names.map(|name| (name, package.clone())));
            }
        }
    }

    fn walk(&mut self, tokens: &[TokenTree], around: &Surroundings) {
        let mut at = 0;
        while at < tokens.len() {
            at += self.step(tokens, at, around);
        }
    }

    /// Deals with what starts at `at`, and returns how many tokens that took.
    fn step(&mut self, tokens: &[TokenTree], at: usize, around: &Surroundings) -> usize {
        let is_name = |token: &TokenTree| matches!(token, TokenTree::Ident(_)) || is(token, "$");
        match &tokens[at..] {
            [word, bang, _, TokenTree::Group(rules), ..] if is(word, "macro_rules") && is(bang, "!") => {
                for rule in flat(rules.stream()).split(|token| is(token, ";")) {
                    let [matcher, _, _, TokenTree::Group(body)] = rule else { continue };
                    let fragments = leaves(std::slice::from_ref(matcher));
                    let visibilities =
                        fragments.windows(3).filter(|window| is(&window[2], "vis")).map(|window| window[0].to_string());
                    self.walk(
                        &flat(body.stream()),
                        &Surroundings { macro_visibilities: Some(visibilities.collect()), ..around.clone() },
                    );
                }
                4
            }
            [TokenTree::Ident(name), bang, TokenTree::Group(inside), ..]
                if is(bang, "!") && !is_any(&tokens[at], &["if", "while", "match", "return"]) =>
            {
                let (name, inside) = (name.to_string(), flat(inside.stream()));
                if name == "include_str" || name == "include_bytes" {
                    // The strings that make up its path, in a `concat!` too, with `*` for whatever else does.
                    let strings = leaves(&inside)
                        .into_iter()
                        .filter_map(|token| Some(token.to_string().split('"').nth(1)?.to_owned()));
                    let pieces: Vec<_> = strings
                        .map(|piece| piece.trim_start_matches("../").trim_start_matches("./").to_owned())
                        .collect();
                    self.data_files.push(pieces.join("*"));
                }
                // Only by convention do we know that a macro passes items on as they are.
                let left_out =
                    around.left_out.or((!name.starts_with("cfg_")).then_some("they are inside a call of a macro"));
                self.walk(&inside, &Surroundings { left_out, ..around.clone() });
                3
            }
            [word, name, ..] if is_any(word, &["fn", "struct", "enum"]) && is_name(name) => {
                self.item(tokens, at, around);
                1
            }
            [word, ..] if is_any(word, &["impl", "trait", "mod"]) => {
                let (header, (start, attributes)) =
                    (&tokens[at..=at + end_of_item(&tokens[at..])], around.starts(tokens, at));
                let is_marked = has(&tokens[attributes..start], "audited");
                let is_allocator = header.iter().any(|token| is(token, "GlobalAlloc"));
                let Some(inside) =
                    header.last().and_then(|last| group(last, Delimiter::Brace)).filter(|_| is_marked || is_allocator)
                else {
                    return 1;
                };
                let left_out =
                    around.left_out.or(is_allocator.then_some("they are an allocator, which may hold its own lock"));
                self.walk(
                    &inside,
                    &Surroundings { is_marked: is_marked || around.is_marked, left_out, ..around.clone() },
                );
                header.len()
            }
            [TokenTree::Group(inside), ..] => {
                self.walk(&flat(inside.stream()), around);
                1
            }
            _ => 1,
        }
    }

    fn item(&mut self, tokens: &[TokenTree], keyword: usize, around: &Surroundings) {
        let ((start, first), end) = (around.starts(tokens, keyword), keyword + end_of_item(&tokens[keyword..]));
        let (attributes, qualifiers) = (&tokens[first..start], &tokens[start..keyword]);
        let name = tokens[keyword + 1..]
            .iter()
            .take(if is(&tokens[keyword + 1], "$") { 2 } else { 1 })
            .map(ToString::to_string)
            .collect::<String>();
        let (line, lines) =
            (tokens[keyword].span().start().line, tokens[first].span().start().line..=tokens[end].span().end().line);
        let offset = tokens[start].span().byte_range().start;
        let item = |kind, at, left_out| Item {
            kind,
            name: name.clone(),
            at,
            line,
            lines: lines.clone(),
            in_macro: around.macro_visibilities.is_some(),
            is_async: has(qualifiers, "async"),
            left_out,
        };
        // A fragment just before it may be a qualifier, and an annotation after one is an error in
        // whichever crate calls the macro.
        let ends_an_item = |inside: &TokenTree| {
            group(inside, Delimiter::Parenthesis).is_some_and(|inside| {
                inside.first().is_some_and(|first| is(first, "#"))
                    || inside.last().is_some_and(|last| is(last, ";") || group(last, Delimiter::Brace).is_some())
            })
        };
        let is_unclear = match &tokens[..first] {
            [.., dollar, inside, _] if is(dollar, "$") && matches!(inside, TokenTree::Group(_)) => {
                first == start && !ends_an_item(inside)
            }
            [.., dollar, TokenTree::Ident(_)] => first == start && is(dollar, "$"),
            _ => false,
        };
        let out_of_reach = around.left_out.or(is_unclear.then_some("a macro puts their qualifiers together"));
        if is(&tokens[keyword], "fn") {
            // One under `cfg_attr` may be off, and if it is not, ours gives way.
            let is_marked = attributes
                .iter()
                .filter_map(|attribute| group(attribute, Delimiter::Bracket))
                .any(|inside| inside.iter().any(|token| is(token, "audited")));
            if is(&tokens[end], ";") || around.is_marked || is_marked {
                return;
            }
            let reasons = [
                ("const", "a `const fn` may run while compiling"),
                ("extern", "an `extern` function may be a signal handler"),
            ];
            let left_out = reasons
                .into_iter()
                .find(|(word, _)| qualifiers.iter().any(|token| is(token, word)))
                .map(|(_, reason)| reason);
            let mut packages = self.packages_named(&tokens[keyword..=end]);
            // A method of a dependency's type does not name the dependency.
            if packages.is_empty() && may_hold_foreign_value(&tokens[keyword + 2..=end]) {
                packages.clone_from(&self.packages_in_file);
            }
            self.items.push(item(Kind::Function(packages), offset..offset, out_of_reach.or(left_out)));
        } else if out_of_reach.is_none() && !has(attributes, "Fingerprint") && !has(attributes, "packed") {
            let derives = attributes.iter().filter_map(|attribute| match &group(attribute, Delimiter::Bracket)?[..] {
                [word, list] if is(word, "derive") => group(list, Delimiter::Parenthesis),
                _ => None,
            });
            let derived: Vec<_> = derives.collect();
            let clone = derived
                .iter()
                .flat_map(|list| list.split(|token| is(token, ",")))
                .find(|path| matches!(path, [word] if is(word, "Clone")));
            if let Some([word]) = clone.filter(|_| !has(attributes, "Copy")) {
                self.items.push(item(Kind::DerivedClone, word.span().byte_range(), None));
            }
            self.items.push(item(Kind::Type, offset..offset, None));
        }
    }
}

#[test]
fn a_function_may_call_its_file_s_dependencies_unless_all_its_values_are_standard() {
    let source = "use dep::Thing;
        fn sums(n: u64) -> Vec<u64> { for i in (0..n).rev() { std::hint::black_box(i.pow(2)); } Vec::new() }
        fn names() { Thing::new(); }
        fn method(&self) { self.0.go() }
        fn asks() { for _ in 0..2 { make().go() } }
        fn is_handed(wrapper: &Wrapper) { wrapper.0.go() }";
    let items = scan(source, &[("dep".to_owned(), "dep".to_owned())].into()).unwrap().items;
    let may_call: Vec<_> = items.iter().map(|item| item.kind != Kind::Function(BTreeSet::new())).collect();
    assert_eq!(may_call, [false, true, true, true, true]);
}
