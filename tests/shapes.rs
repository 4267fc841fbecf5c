//! The attribute leaves a function as it was. Most cases run one source with and without it.
#![deny(warnings, unfulfilled_lint_expectations)]
#![forbid(unsafe_code)]
#![allow(clippy::ptr_arg, clippy::extra_unused_type_parameters, reason = "the shapes are odd on purpose")]

mod support;

use audited::{audited, capture};
use std::cell::RefCell;
use support::{block_on, hop, poll_once};

thread_local!(static DROPS: RefCell<String> = const { RefCell::new(String::new()) });

#[derive(Hash)]
struct Tag(char);

impl Drop for Tag {
    fn drop(&mut self) {
        DROPS.with_borrow_mut(|drops| drops.push(self.0));
    }
}

/// Defines the items twice, and checks that `observe` sees the same of both.
macro_rules! same_with_and_without {
    ($name:ident, calls = $calls:literal, { $($item:item)* }, $observe:expr) => {
        mod $name {
            mod plain {
                #![allow(unused_imports)]
                use crate::*;
                $($item)*
                pub fn observe() -> String { format!("{:?} {}", $observe, DROPS.take()) }
            }
            mod marked {
                #![allow(unused_imports)]
                use crate::*;
                $(#[audited] $item)*
                pub fn observe() -> String { format!("{:?} {}", $observe, DROPS.take()) }
            }
            #[test]
            fn is_unchanged() {
                let (seen, report) = audited::capture(marked::observe);
                assert_eq!((&seen, report.summary.total_calls), (&plain::observe(), $calls));
                assert_eq!(seen, marked::observe());
            }
        }
    };
}

same_with_and_without!(
    drop_order,
    calls = 3,
    {
        fn pick(_first: Tag, _: Tag, (kept, _): (Tag, Tag), maybe: Tag, early: bool) -> Option<Tag> {
            let _local = Tag('l');
            if early {
                return Some(maybe);
            }
            Tag('t').0.is_ascii().then_some(kept)
        }
        fn unit(_a: Tag, _: Tag, b: Tag) {
            if b.0 == 'b' {
                drop(b)
            }
        }
    },
    {
        let call = |early| pick(Tag('1'), Tag('2'), (Tag('3'), Tag('4')), Tag('5'), early).map(|tag| tag.0);
        (call(true), call(false), unit(Tag('a'), Tag('_'), Tag('b')))
    }
);

same_with_and_without!(
    code_in_an_array_s_length,
    calls = 1,
    {
        fn zeros() -> [u8; {
            const fn two(_: impl Copy) -> usize {
                2
            }
            two(0)
        }] {
            [0; 2]
        }
    },
    zeros()
);

same_with_and_without!(
    async_drop_order,
    calls = 2,
    {
        async fn wait(_a: Tag, _: Tag, (_c, _): (Tag, Tag)) {
            let _local = Tag('l');
            hop().await;
        }
    },
    {
        let make = || Box::pin(wait(Tag('a'), Tag('b'), (Tag('c'), Tag('d'))));
        drop(make());
        (poll_once(make().as_mut()), block_on(make()))
    }
);

same_with_and_without!(
    borrows_and_coercions,
    calls = 6,
    {
        fn longest<'a>(words: &'a mut [String], fallback: &'a mut String) -> &'a mut str {
            if words.is_empty() {
                return fallback;
            }
            &mut words[0]
        }
        fn boxed(text: &str) -> Result<Box<dyn std::fmt::Debug + '_>, Box<dyn std::error::Error>> {
            if text.parse::<u8>()? > 5 {
                return Ok(Box::new(text));
            }
            Ok(Box::new(0))
        }
        fn splitter(at: usize) -> Result<impl Fn(&str) -> &str, ()> {
            if at > 9 {
                return Err(());
            }
            Ok(str::trim)
        }
        fn trimmer() -> impl Fn(&str) -> &str {
            |text| text.trim()
        }
        async fn upper() -> impl Fn(String) -> String {
            |text| text.to_uppercase()
        }
    },
    (
        longest(&mut [], &mut "b".to_owned()).to_owned(),
        boxed("7").ok(),
        boxed("?").is_err(),
        splitter(1).unwrap()(" a "),
        block_on(upper())(trimmer()(" a ").into())
    )
);

same_with_and_without!(
    futures_from_plain_functions,
    calls = 3,
    {
        fn eager(tag: Tag) -> impl Future<Output = Result<u8, std::num::ParseIntError>> + Send {
            drop(tag);
            async {
                hop().await;
                "4".parse()
            }
        }
        fn boxed<'a, T: Default>(_: Tag) -> std::pin::Pin<Box<dyn Future<Output = u8> + Send + 'a>> {
            Box::pin(async {
                hop().await;
                1
            })
        }
        fn passed_on<'a, T>(
            inner: std::pin::Pin<Box<dyn Future<Output = T> + 'a>>,
        ) -> std::pin::Pin<Box<dyn Future<Output = T> + 'a>> {
            inner
        }
    },
    (block_on(eager(Tag('e'))), block_on(passed_on(boxed::<u8>(Tag('b')))))
);

macro_rules! with_fragments {
    ($sum:expr, $range:expr, $negative:literal) => {
        #[audited]
        fn fragments(n: i32) -> Vec<i32> {
            vec![n * $sum, -$sum, $range.sum::<i32>(), i32::abs($negative), stringify!($sum).len() as i32]
        }
    };
}
with_fragments!(1 + 1, 1..4, -2);

#[test]
fn a_macro_fragment_stays_one_operand() {
    assert_eq!(fragments(5), [10, -2, 6, 2, 5]);
}

#[test]
fn the_caller_is_still_tracked_and_own_warnings_still_fire() {
    #[audited]
    #[track_caller]
    fn line(#[expect(unused_variables)] forgotten: u8, #[expect(unused_mut)] mut n: Option<u8>) -> Option<u32> {
        Some(std::panic::Location::caller().line() + u32::from(n?))
    }
    assert_eq!(capture(|| line(0, Some(0))).0, Some(line!()));
}

macro_rules! chain {
    ($(#[$attribute:meta])? $last:ident) => {
        $(#[$attribute])? pub async fn $last(block: [u8; 300]) -> u8 { crate::hop().await; block[1] }
    };
    ($(#[$attribute:meta])? $name:ident $next:ident $($rest:ident)*) => {
        $(#[$attribute])? pub async fn $name(block: [u8; 300]) -> u8 { $next(block).await + block[0] }
        chain!($(#[$attribute])? $next $($rest)*);
    };
}

#[test]
fn a_chain_of_async_calls_compiles_and_grows_by_little() {
    mod plain {
        chain!(a b c d e f g h i j k l m n o p q r s t u v w x);
    }
    mod marked {
        chain!(#[audited::audited] a b c d e f g h i j k l m n o p q r s t u v w x);
    }
    assert!(size_of_val(&marked::a([0; 300])) <= size_of_val(&plain::a([0; 300])) + 24 * 32);
    let (sum, report) = capture(|| block_on(marked::a([1; 300])));
    assert_eq!((sum, report.summary.total_calls), (24, 24));
}

#[audited(stage = "shop", skip(log))]
mod shop {
    pub struct Till(pub u8);

    impl Till {
        pub const fn new() -> Self {
            Self(1)
        }

        #[audited(off)]
        pub fn quiet(&self) {}

        #[audited(name = "ring up", key = (self.0, item))]
        pub fn ring(&self, item: String, log: u32) -> usize {
            item.len() + log.min(1) as usize
        }
    }

    pub trait Priced {
        fn base(&self) -> u8;

        fn price(&self, log: u32) -> u8 {
            self.base() + log.min(1) as u8
        }
    }

    impl Priced for u8 {
        fn base(&self) -> u8 {
            *self
        }
    }
}

#[test]
fn a_block_passes_its_options_to_its_functions() {
    use shop::Priced;
    let ((), report) = capture(|| {
        for log in 1..3 {
            shop::Till::new().quiet();
            shop::Till::new().ring("tea".into(), log);
            3.price(log);
        }
    });
    assert_eq!(
        report.summary.functions.keys().collect::<Vec<_>>(),
        ["ring up", "shapes::shop::Priced::price", "u8::base"]
    );
    assert_eq!(report.multiplier("ring up").unwrap().stages, ["shop"]);
    assert_eq!(report.suspects[0].arguments, ["self"]);
}

#[test]
fn async_trait_methods_start_at_their_first_poll() {
    #[audited]
    #[async_trait::async_trait]
    trait Source: Sync {
        async fn fetch(&self, id: u8) -> u8 {
            hop().await;
            id
        }
    }
    impl Source for u8 {}
    let (_, report) = capture(|| (drop(1.fetch(1)), poll_once(1.fetch(2).as_mut()), block_on(1.fetch(3))));
    let fetch = report.function("fetch").unwrap();
    assert_eq!((fetch.call_count, fetch.cancelled), (2, 1));
}

#[test]
fn options_can_use_the_names_in_a_pattern() {
    #[audited(key = x, dims = (*rows, 2), opaque(return))]
    fn cell((x, mut y): (u8, u8), (rows, _): &(usize, String)) -> u8 {
        y += *rows as u8;
        x + y
    }
    let (_, report) = capture(|| [1, 2].map(|y| cell((1, y), &(9, String::new()))));
    assert_eq!((report.multipliers[0].repeat_count, report.all_calls[0].rows), (1, Some(9)));
}

#[test]
fn two_functions_never_share_a_name() {
    struct Both;
    #[audited]
    impl std::fmt::Debug for Both {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("d")
        }
    }
    #[audited]
    impl std::fmt::Display for Both {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("s")
        }
    }
    #[audited(name = "twin")]
    fn one() {}
    #[audited(name = "twin")]
    fn two() {}
    assert_eq!(capture(|| (format!("{Both} {Both:?}"), one(), two())).1.summary.unique_functions, 4);
}

#[test]
fn an_alias_may_change_what_a_boxed_future_gives() {
    type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = Result<T, ()>> + 'a>>;
    #[audited]
    fn refuse<'a>() -> BoxFuture<'a, u8> {
        Box::pin(async { Err(()) })
    }
    assert_eq!(capture(|| block_on(refuse())).1.function("refuse").unwrap().errors.len(), 1);
}

#[test]
fn an_option_may_borrow_an_argument_mutably() {
    #[audited(key = rest.peek().copied(), dims = (rest.by_ref().len(), 1), show(rest))]
    fn first(rest: &mut std::iter::Peekable<std::ops::Range<u8>>) -> Option<u8> {
        rest.peek().copied()
    }
    let mut rest = (0..3).peekable();
    assert_eq!(capture(|| [first(&mut rest), first(&mut rest)]).1.multiplier("first").unwrap().repeat_count, 1);
}

#[test]
fn a_block_with_its_own_attribute_still_keeps_the_outer_one_s_arguments_unread() {
    #[audited(opaque(secret), skip(log))]
    mod outer {
        pub struct Vault;

        #[audited::audited(stage = "inner")]
        impl Vault {
            pub fn open(secret: u8) -> u8 {
                secret
            }
        }

        pub fn note(log: u8) -> u8 {
            log
        }
    }
    let (_, report) = capture(|| [outer::Vault::open(1), outer::Vault::open(1), outer::note(1)]);
    assert_eq!((report.multipliers.len(), &report.suspects[0].arguments[..]), (0, &["secret".to_owned()][..]));
}
