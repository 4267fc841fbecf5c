use super::ladder::argument;
use super::*;
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

macro_rules! of {
    ($value:expr) => {
        argument(&$value).pick().digest(FULL_FUEL)
    };
}

/// 16 records of 64 bytes, each with one small field: a hexadecimal digit of `fields`.
fn records(fields: u64) -> [u8; 1024] {
    std::array::from_fn(|at| if at % 64 == 0 { (fields >> (at / 16) & 15) as u8 } else { 0 })
}

#[test]
fn structured_inputs_on_which_xxh3_collides_stay_apart() {
    for (a, b) in [(0x1e6ddfbe5e3b8091, 0x79fcdf6a0a3bc3a2)].map(|(a, b)| (records(a), records(b))) {
        assert!(a != b && xxh3_64(&a) == xxh3_64(&b));
        assert_ne!(of!(a).value, of!(b).value);
        assert_ne!(of!(a.to_vec()).value, of!(b.to_vec()).value);
        assert_ne!(digest_bytes(&a, FULL_FUEL), digest_bytes(&b, FULL_FUEL));
    }
}

#[test]
fn boundaries_between_parts_count() {
    assert_ne!(of!(("ab", "c")), of!(("a", "bc")));
    assert_ne!(of!(vec![vec![1u8], vec![2, 3]]), of!(vec![vec![1u8, 2], vec![3]]));
    assert_ne!(of!(vec![vec![1u8], vec![]]).value, of!(vec![vec![], vec![1u8]]).value);
    assert_ne!(of!(vec![vec![1u8], vec![2, 3]]).value, of!(vec![vec![2u8, 3], vec![1]]).value);
    assert_ne!(of!((Some(0u8), None::<u8>)), of!((None::<u8>, Some(0u8))));
    assert_ne!(of!(0.0f64), of!(-0.0f64));
}

#[test]
fn options_and_tuples_of_numbers_stay_apart() {
    let mut options = vec![None, Some(None), Some(Some(None))];
    options.extend((0..1000u64).map(|n| Some(Some(Some(n)))));
    assert_eq!(options.iter().map(|option| of!(*option).value).collect::<HashSet<_>>().len(), options.len());
    let grid = (0..1_000_000u32).map(|n| of!((n % 100, f64::from(n / 100 % 100), u128::from(n / 10_000))).after(0));
    assert_eq!(grid.collect::<HashSet<_>>().len(), 1_000_000);
    assert_ne!(of!(Some(0xa076_1d64_78bd_642f_u64)).value, of!(None::<u64>).value);
    assert_ne!(of!(Some("")).value, of!(None::<&str>).value);
    assert_eq!(of!(Some(&raw const options)).how, How::Address);
}

/// Whole fingerprints would show only a gross fault, so each half has to collide as seldom as by chance.
fn assert_as_good_as_random(values: impl Iterator<Item = u64>) {
    let values: Vec<_> = values.collect();
    let collisions = |part: fn(u64) -> u64| {
        let mut parts: Vec<_> = values.iter().copied().map(part).collect();
        parts.sort_unstable();
        parts.windows(2).filter(|pair| pair[0] == pair[1]).count()
    };
    let by_chance = values.len().pow(2) >> 33;
    assert_eq!(collisions(|value| value), 0);
    assert!(collisions(|value| value >> 32).max(collisions(|value| value & 0xffff_ffff)) <= 2 * by_chance + 10);
}

#[test]
fn values_of_many_small_fields_stay_apart() {
    let digits = |n: u32| std::array::from_fn::<_, 9, _>(|at| (n >> (2 * at) & 3) as u8);
    let all = || (0..1 << 18).map(digits);
    assert_as_good_as_random(all().map(|digits| of!(digits.map(|digit| (digit & 1 == 1, digit > 1))).value));
    assert_as_good_as_random(all().map(|digits| of!(digits.map(|digit| (f64::from(digit),))).value));
    assert_as_good_as_random(all().map(|digits| of!(digits.map(|digit| (u64::from(digit) << 62,))).value));
    assert_as_good_as_random(
        all().map(|digits| of!(digits.map(|digit| ["", "a", "b", "ab"][usize::from(digit)])).value),
    );
}

#[test]
fn a_flag_changes_a_long_mask_differently_at_each_position() {
    use fingerprinter::term;
    assert_as_good_as_random((0..1 << 20).map(|position| term(1, position).wrapping_sub(term(0, position))));
}

#[test]
fn a_hand_written_hash_may_tell_its_variants_by_their_widths() {
    struct Untagged(bool);
    impl Hash for Untagged {
        fn hash<H: Hasher>(&self, state: &mut H) {
            if self.0 { (1u8, 1u32).hash(state) } else { (1u32, 1u8).hash(state) }
        }
    }
    assert_ne!(of!(Untagged(true)).value, of!(Untagged(false)).value);
}

#[test]
fn a_map_differs_from_one_with_its_values_swapped() {
    assert_ne!(of!(HashMap::from([(1, 10), (2, 20)])).value, of!(HashMap::from([(1, 20), (2, 10)])).value);
}

#[test]
fn hash_maps_compare_in_any_order_also_through_serialize() {
    #[derive(serde::Serialize)]
    struct Prices(HashMap<u32, f64>, HashSet<u32>);
    let prices =
        |keys: Vec<u32>| Prices(keys.iter().map(|&key| (key, key.into())).collect(), keys.into_iter().collect());
    let (a, b) = (prices((0..50).collect()), prices((0..50).rev().collect()));
    assert_eq!((of!(a).value, of!(a).how), (of!(b).value, How::Serialize));
    assert_eq!(of!(a.0).value, of!(b.0).value);
    assert_ne!(of!(a).value, of!(prices((1..51).collect())).value);
}

#[test]
fn what_cannot_be_read_is_weak_and_says_why() {
    #[derive(serde::Serialize)]
    struct Store(Vec<Mutex<u8>>);
    #[derive(Hash)]
    struct Link(Option<Box<Link>>);
    #[derive(Debug)]
    struct Printed;
    struct Bare;
    let store = Store(vec![Mutex::new(1)]);
    assert_eq!(of!(store.0).how, How::Fingerprint);
    let _held = store.0[0].lock().unwrap();
    assert_eq!((of!(store).how, of!(store.0).how), (How::Locked, How::Locked));
    let list = std::mem::ManuallyDrop::new((0..200_000).fold(Link(None), |tail, _| Link(Some(Box::new(tail)))));
    assert_eq!(of!(*list).how, How::TooDeep);
    assert_eq!([of!(Printed).how, of!(&Bare).how, of!(Bare).how], [How::Debug, How::Address, How::Unread]);
    assert_eq!(vec![vec![0u8; 8]; 1000].digest(100).how, How::TooLarge);
    assert_eq!(vec![([0u8; 240],); 10].digest(200).how, How::TooLarge);
    assert_eq!(vec![String::new(); 1000].digest(100).how, How::TooLarge);
}

#[test]
fn a_panic_under_a_lock_does_not_poison_it() {
    struct Explosive;
    impl Fingerprint for Explosive {
        fn fingerprint(&self, _: &mut Fingerprinter) {
            panic!("not meant to be read");
        }
    }
    let lock = Mutex::new(Explosive);
    assert_eq!((of!(lock).how, lock.is_poisoned()), (How::Panicked, false));
}

#[cfg(feature = "ndarray")]
#[test]
fn arrays_compare_by_shape_and_content_and_not_by_layout() {
    for (rows, cols) in [(1, 2), (3, 2), (5, 6), (4, 8), (3, 11), (40, 30)] {
        let array = ndarray16::Array2::from_shape_fn((rows, cols), |(row, col)| (row * cols + col) as f64);
        let by_columns = array.t().as_standard_layout().into_owned().reversed_axes();
        assert_eq!(of!(array).value, of!(by_columns).value);
        assert_eq!(of!((&array, 1)).value, of!((&by_columns, 1)).value);
        let (pairs, pairs_by_columns) = (array.mapv(|n| [n, 1.0]), by_columns.mapv(|n| [n, 1.0]));
        assert_eq!(of!(pairs).value, of!(pairs_by_columns).value);
        assert_ne!(of!(array).value, of!(array.to_shape((cols, rows)).unwrap()).value);
    }
}

#[test]
fn folding_keeps_counters_and_floats_apart() {
    let inputs = (0..300_000u64).flat_map(|n| [n, (n + 1) << 40, (n as f64 + 0.1).to_bits()]).collect::<HashSet<_>>();
    assert_eq!(inputs.iter().map(|&input| fold(input)).collect::<HashSet<_>>().len(), inputs.len());
}

#[test]
fn tiny_texts_stay_apart_whatever_their_length() {
    let numbered =
        (0..100_000).flat_map(|n| [format!("{n}"), format!("key-{n}"), format!("{n:016}"), format!("{n:<12}")]);
    let texts: HashSet<_> = numbered.chain((0..40).flat_map(|n| ["a".repeat(n), "\0".repeat(n)])).collect();
    assert_eq!(texts.iter().map(|text| of!(text).value).collect::<HashSet<_>>().len(), texts.len());
}
