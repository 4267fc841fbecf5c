//! What each finding says: what was seen, and what to do.

use crate::report::{
    CacheOpportunity, Compared, ConstantArgument, Evidence, Loop, Multiplier, Reason, Remedy, Suspect,
};
use crate::units::{bytes, count, counted, digits, duration, listed, percent, short};
use audit_runtime::recording::How;

type DetailAndAdvice = (String, String);

pub fn multiplier(
    multiplier: &Multiplier,
    own_waste: f64,
    works_by_effect: bool,
    between_processes: u64,
    cache: Option<&CacheOpportunity>,
) -> DetailAndAdvice {
    let about = if multiplier.exact { "" } else { "About " };
    let (repeats, calls) = (count(multiplier.repeat_count), count(multiplier.call_count));
    let inputs = if multiplier.distinct_inputs == 1 {
        "one input".to_owned()
    } else {
        format!("one of {} inputs", count(multiplier.distinct_inputs))
    };
    let result = if multiplier.evidence == Evidence::Confirmed { ", with equal results" } else { "" };
    let stages =
        if multiplier.stages.len() > 1 { format!(", across {}", listed(&multiplier.stages, 4)) } else { String::new() };
    let mut detail = format!("{about}{repeats} of {calls} calls repeat {inputs}{result}{stages}.");
    if let Some((input, shown)) = multiplier.inputs.first().and_then(|input| Some((input, input.shown.as_ref()?))) {
        detail += &format!(" {} had {shown}.", counted(input.call_count, "call"));
    }
    if between_processes > 0 {
        detail += &format!(" {} of them repeat another process.", count(between_processes));
    }
    if own_waste < multiplier.wasted_duration * 0.9 {
        detail += &format!(" With those inside other findings, they take {}.", duration(multiplier.wasted_duration));
    }
    detail += &comparison(&multiplier.compared);
    let advice = match cache {
        None if works_by_effect => "It works by effect: check whether the effect is needed each time, or whether a caller does the same step twice.".to_owned(),
        None if between_processes == multiplier.repeat_count => "Each process computes it anew. Keep the result in a file, or do the work in one process.".to_owned(),
        None if multiplier.compared.iter().any(|part| !part.by.is_proof()) => "Some calls' inputs could not be read whole. Name the input with `key = …` before caching it.".to_owned(),
        None => "Its cache misses inputs that it has had: check the cache's key and size.".to_owned(),
        Some(cache) => {
            let (advised, saves) = (cache.advised, duration(cache.advised.saving));
            let fix = match cache.remedy {
                // A cache would have to clone too.
                _ if multiplier.func_name.ends_with("::clone") => "It copies the same value again: borrow it, or share it through `Rc` or `Arc`.".to_owned(),
                Remedy::TooCheap => format!("It is too cheap to cache, at {} a hit: call it less often.", duration(cache.cost_per_hit)),
                _ if cache.hit_rate > 0.0 => format!("Its cache hits {}, where one of {} would hit {}: check its key and size.", percent(cache.hit_rate), count(advised.size), percent(advised.hit_rate)),
                _ if multiplier.compared.is_empty() => "It makes the same value each time: make it once, then share, clone or reuse it.".to_owned(),
                Remedy::Hoist => "Call it once, before the loop.".to_owned(),
                Remedy::RememberLast if multiplier.distinct_inputs == 1 => "Compute it once and pass the result on.".to_owned(),
                Remedy::RememberLast => format!("Remember the last input and its result, to save {saves}."),
                Remedy::Lru => format!("Keep its results: an LRU cache of {} ({}) hits {} and saves {saves}.", count(advised.size), bytes(cache.memory_bytes), percent(advised.hit_rate)),
            };
            let doubt = if multiplier.evidence == Evidence::Likely && !works_by_effect {
                " Its results were not compared, so check that it has no side effect."
            } else {
                ""
            };
            fix + doubt
        }
    };
    (detail, advice)
}

pub fn suspect(suspect: &Suspect) -> DetailAndAdvice {
    let (alike, calls) = (count(suspect.lookalike_count), count(suspect.call_count));
    let seen = match suspect.reason {
        Reason::WeakInput => format!("{alike} of {calls} calls look repeated."),
        Reason::ResultsDiffer => format!("{alike} of {calls} calls repeat an input, but the results differ."),
    };
    (seen + &comparison(&suspect.compared), suspect.advice.clone())
}

pub fn looped(found: &Loop) -> DetailAndAdvice {
    let parent =
        found.parent.as_deref().map_or("the top level".to_owned(), |parent| format!("one call of {}", short(parent)));
    let mut detail = format!("{} from {parent}", counted(found.consecutive_calls, "call"));
    if found.nesting.len() > 1 {
        let factors: Vec<_> =
            found.nesting.iter().map(|(name, calls)| format!("{} {}", count(*calls), short(name))).collect();
        let (factors, iterations) = (factors.join(" × "), count(found.iterations));
        detail += &match super::loops::product(&found.nesting) == found.iterations {
            true => format!(" ({factors} = {iterations})"),
            false => format!(" (up to {factors}; {iterations} in all)"),
        };
    }
    let (constant, varying) = (quoted(&found.constant_args), quoted(&found.varying_args));
    let hoist = if constant.is_empty() {
        String::new()
    } else {
        format!("Hoist any work on {constant} out of the loop (its share is not known). ")
    };
    let over = if varying.is_empty() { String::new() } else { format!(" over {varying}") };
    let parallel = match (found.parallel_speedup, &found.parallel_objection) {
        (Some(speedup), _) => {
            format!(", or run them in parallel: if they are independent, the run gets {}× faster.", digits(speedup))
        }
        (None, objection) => format!(". Not in parallel: {}.", objection.as_deref().unwrap_or_default()),
    };
    let advice = format!("{hoist}Batch the calls{over}{parallel}");
    (detail + ".", advice)
}

pub fn constant(found: &ConstantArgument) -> DetailAndAdvice {
    let constant = quoted(&found.constant_args);
    let detail =
        format!("All {} calls have the same {constant}.{}", count(found.call_count), comparison(&found.compared));
    (
        detail,
        format!("If some of its work depends only on {constant}, do that once and pass it in. Its share is not known."),
    )
}

fn quoted(names: &[String]) -> String {
    listed(&names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>(), 4)
}

/// Which parts repeat, which vary and which could not be compared, and how each was.
fn comparison(parts: &[Compared]) -> String {
    let group = |label: &str, wanted: &dyn Fn(&Compared) -> bool| {
        let names: Vec<_> =
            parts.iter().filter(|part| wanted(part)).map(|part| format!("{}{}", part.name, method(part.by))).collect();
        if names.is_empty() { String::new() } else { format!(" {label}: {}.", listed(&names, 4)) }
    };
    group("Same", &|part| part.by.is_proof() && !part.varies)
        + &group("Varies", &|part| part.by.is_proof() && part.varies)
        + &group("Not proven", &|part| !part.by.is_proof())
}

fn method(how: How) -> &'static str {
    match how {
        How::Fingerprint => "",
        How::AsRef => " (by AsRef)",
        How::Hash => " (by its Hash)",
        How::Serialize => " (by its Serialize)",
        How::Debug => " (Debug text only)",
        How::Address => " (address only)",
        How::Locked => " (locked)",
        How::Unread => " (not compared)",
        How::TooDeep => " (too deep)",
        How::TooLarge => " (too large)",
        How::Panicked => " (reading it panicked)",
        How::Opaque => " (opaque)",
    }
}
