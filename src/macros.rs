//! The macros that go in a function's body. Switched off, they evaluate none of their arguments.

/// Times a block, until the guard is dropped.
///
/// ```
/// let _s = audited::section!("train", stage = "fitting", epochs = 100);
/// ```
///
/// The name and the stage can be run-time strings. The other pairs are shown in the live log.
#[macro_export]
macro_rules! section {
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        if $crate::__private::any_on() && $crate::__private::takes_calls() {
            $crate::Section::open(
                $crate::__private::text(&$name),
                $crate::__private::None $(.or($crate::__stage!($key, $value)))*,
                |_pairs| { $($crate::__pair!(_pairs, $key, $value, but stage);)* },
            )
        } else {
            $crate::Section::OFF
        }
    };
}

/// Sets a marker in the live log and the report.
///
/// ```
/// audited::checkpoint!("extracted", rows = 5570);
/// ```
#[macro_export]
macro_rules! checkpoint {
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        if $crate::__private::any_on() && $crate::__private::takes_calls() {
            $crate::__private::checkpoint($crate::__private::text(&$name), |_pairs| { $($crate::__pair!(_pairs, $key, $value);)* });
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __stage {
    (stage, $value:expr) => {
        $crate::__private::Some($crate::__private::text(&$value))
    };
    ($key:ident, $value:expr) => {
        $crate::__private::None
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __pair {
    ($pairs:ident, stage, $value:expr, but stage) => {};
    ($pairs:ident, $key:ident, $value:expr $(, but stage)?) => {
        $pairs.add($crate::__private::stringify!($key), |to| $crate::__private::ladder::shown(&$value).write(to))
    };
}
