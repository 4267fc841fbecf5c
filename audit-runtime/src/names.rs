//! Names and users' text as people should see them.

use std::borrow::Cow;

/// `<app::Tree<_> as app::Fit>::fit` and `app::train::<impl app::Tree<T>>::fit` are `app::Tree::fit`.
pub(crate) fn plain(path: &str) -> String {
    let path = path.replace("::{{closure}}", "");
    let opening = path.rfind("<impl ").or(path.starts_with('<').then_some(0));
    let Some((header, method)) = opening.and_then(|at| split_outside_brackets(&path[at + 1..], ">")) else {
        return without_generics(&path);
    };
    let owner = match header.strip_prefix("impl ") {
        Some(header) => split_outside_brackets(header, " for ").map_or(header, |(_, owner)| owner),
        None => split_outside_brackets(header, " as ").map_or(header, |(owner, _)| owner),
    };
    without_generics(&format!("{owner}{method}"))
}

/// Each character, with whether it is inside angle brackets. A closing bracket is inside its pair.
fn nesting(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut depth = 0u32;
    text.char_indices().map(move |(at, c)| {
        depth += u32::from(c == '<');
        let inside = depth > 0;
        depth = depth.saturating_sub(u32::from(c == '>' && !text[..at].ends_with('-')));
        (at, c, inside)
    })
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (at, ..) = nesting(text)
        .find(|&(at, _, inside)| !inside && text[at..].starts_with(separator) && !text[..at].ends_with('-'))?;
    Some((&text[..at], &text[at + separator.len()..]))
}

fn without_generics(text: &str) -> String {
    nesting(text).filter(|&(.., inside)| !inside).map(|(_, c, _)| c).collect()
}

/// Whether `text` has `pattern` in it, where `*` stands for anything.
pub fn matches(pattern: &str, text: &str) -> bool {
    pattern.split('*').try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

/// Users' text with everything escaped that a terminal would act on.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars()
        .map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect::<String>()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_read_as_people_write_them() {
        for path in [
            "app::Tree::fit",
            "app::Tree<_>::fit::{{closure}}",
            "<app::Tree<alloc::vec::Vec<u8>> as app::Fit<fn() -> u8>>::fit",
            "app::train::<impl app::Tree<T>>::fit",
            "app::train::<impl app::Fit<u8> for app::Tree>::fit",
        ] {
            assert_eq!(plain(path), "app::Tree::fit", "{path}");
        }
    }

    #[test]
    fn escapes_stay_text() {
        assert_eq!(printable("a\x1b[2J\né"), "a\\u{1b}[2J\\né");
    }
}
