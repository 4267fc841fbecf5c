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
        if $crate::__private::is_on() {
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
        if $crate::__private::is_on() {
            $crate::__private::checkpoint($crate::__private::text(&$name), |_pairs| { $($crate::__pair!(_pairs, $key, $value);)* });
        }
    };
}

/// Adds 1, or a given amount, to a counter. Dotted names roll up.
///
/// ```
/// audited::count!("solve.error.timeout");
/// audited::count!("rows", 64);
/// ```
#[macro_export]
macro_rules! count {
    ($name:expr $(,)?) => {
        $crate::count!($name, 1)
    };
    ($name:expr, $amount:expr $(,)?) => {
        if $crate::__private::is_on() {
            $crate::__private::count($crate::__private::text(&$name), $amount);
        }
    };
}

/// Notes a number of any primitive type, for its mean, percentiles and histogram.
///
/// ```
/// audited::observe!("queue_depth", 3);
/// ```
#[macro_export]
macro_rules! observe {
    ($name:expr, $value:expr $(,)?) => {
        if $crate::__private::is_on() {
            $crate::__private::observe($crate::__private::text(&$name), $value as $crate::__private::f64);
        }
    };
}

/// Begins a task: one unit of a batch, whose phases are compared with the other tasks'.
///
/// ```
/// let _t = audited::task!(17);
/// ```
///
/// The id is anything with `Display` or `Debug`, and is written to the report.
#[macro_export]
macro_rules! task {
    ($id:expr $(,)?) => {
        if $crate::__private::is_on() {
            let id = &$id;
            $crate::Task::open(|to| $crate::__private::ladder::label(id).write(to))
        } else {
            $crate::Task::OFF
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
