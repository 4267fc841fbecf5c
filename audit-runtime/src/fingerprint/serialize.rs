//! Comparing a value through its `Serialize`.

use super::foreign::may_run_user_code;
use super::{Fingerprint, Fingerprinter};
use crate::recording::How;
use serde::ser::{self, Serialize};
use std::cell::Cell;
use std::fmt;

pub struct BySerialize<'a, T: ?Sized>(pub(super) &'a T);

impl<T: Serialize + ?Sized> Fingerprint for BySerialize<'_, T> {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        if may_run_user_code(to) {
            to.note(How::Serialize);
            if feed(self.0, to).is_err() {
                to.stop(How::Unread);
            }
        }
    }
}

/// What serde's data model hides and a type's name gives away.
#[derive(Clone, Copy, PartialEq)]
enum Nature {
    Plain,
    /// serde waits for a lock, and this thread may be the one that holds it.
    Lock,
    Unordered,
}

fn nature_of(name: &'static str) -> Nature {
    thread_local!(static KNOWN: [Cell<(&'static str, Nature)>; 16] = const { [const { Cell::new(("", Nature::Plain)) }; 16] });
    KNOWN.with(|known| {
        let slot = &known[name.as_ptr().addr() % known.len()];
        if !std::ptr::eq(slot.get().0, name) {
            let is_any = |names: [&str; 2]| names.iter().any(|type_| name.contains(type_));
            // The first generic type that is no mere pointer is the one being serialised.
            let outermost = name.split('<').find(|part| !["::Box", "::Rc", "::Arc"].iter().any(|p| part.ends_with(p)));
            let nature = match outermost {
                _ if is_any(["Mutex<", "RwLock<"]) => Nature::Lock,
                Some(type_) if type_.ends_with("::HashMap") || type_.ends_with("::HashSet") => Nature::Unordered,
                _ => Nature::Plain,
            };
            slot.set((name, nature));
        }
        slot.get().1
    })
}

fn feed<T: Serialize + ?Sized>(value: &T, to: &mut Fingerprinter) -> Result<(), Stop> {
    if !to.may_go_on() {
        return Err(Stop);
    }
    match nature_of(std::any::type_name::<T>()) {
        Nature::Lock => {
            to.note(How::Locked);
            Ok(())
        }
        nature => value.serialize(Feed { to, unordered: nature == Nature::Unordered }),
    }
}

#[derive(Debug)]
struct Stop;

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value was not read to its end")
    }
}

impl std::error::Error for Stop {}

impl ser::Error for Stop {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

struct Feed<'a> {
    to: &'a mut Fingerprinter,
    unordered: bool,
}

impl<'a> Feed<'a> {
    /// Each kind of value has its own tag, as untagged enums put different kinds in one place.
    fn scalar(self, tag: u8, value: impl Fingerprint) -> Result<(), Stop> {
        self.to.add(&(tag, value));
        Ok(())
    }

    fn wrapper<T: Serialize + ?Sized>(self, tag: u8, name: &str, value: &T) -> Result<(), Stop> {
        self.to.add(&(tag, name));
        feed(value, self.to)
    }

    fn open(self, tag: u8, name: &str) -> Result<Parts<'a>, Stop> {
        self.to.add(&(tag, name));
        Ok(Parts { to: self.to, unordered: self.unordered, key: 0, sum: 0 })
    }
}

macro_rules! scalars {
    ($($tag:literal $method:ident: $type:ty),*) => {$(
        fn $method(self, value: $type) -> Result<(), Stop> {
            self.scalar($tag, value)
        }
    )*};
}

type Name = &'static str;

impl<'a> ser::Serializer for Feed<'a> {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    scalars!(
        1 serialize_bool: bool, 2 serialize_i8: i8, 3 serialize_i16: i16, 4 serialize_i32: i32,
        5 serialize_i64: i64, 6 serialize_i128: i128, 7 serialize_u8: u8, 8 serialize_u16: u16,
        9 serialize_u32: u32, 10 serialize_u64: u64, 11 serialize_u128: u128, 12 serialize_f32: f32,
        13 serialize_f64: f64, 14 serialize_char: char, 15 serialize_str: &str,
        16 serialize_bytes: &[u8], 17 serialize_unit_struct: Name
    );

    fn serialize_none(self) -> Result<(), Stop> {
        self.scalar(18, ())
    }

    fn serialize_unit(self) -> Result<(), Stop> {
        self.scalar(19, ())
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Result<(), Stop> {
        self.scalar(20, variant)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Stop> {
        self.wrapper(21, "", value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<(), Stop> {
        self.wrapper(22, name, value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Result<(), Stop> {
        self.wrapper(23, variant, value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'a>, Stop> {
        self.open(24, "")
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>, Stop> {
        self.open(25, "")
    }

    fn serialize_tuple_struct(self, name: Name, _: usize) -> Result<Parts<'a>, Stop> {
        self.open(26, name)
    }

    fn serialize_tuple_variant(self, _: Name, _: u32, variant: Name, _: usize) -> Result<Parts<'a>, Stop> {
        self.open(27, variant)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>, Stop> {
        self.open(28, "")
    }

    fn serialize_struct(self, name: Name, _: usize) -> Result<Parts<'a>, Stop> {
        self.open(29, name)
    }

    fn serialize_struct_variant(self, _: Name, _: u32, variant: Name, _: usize) -> Result<Parts<'a>, Stop> {
        self.open(30, variant)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The inside of a sequence, map or struct.
struct Parts<'a> {
    to: &'a mut Fingerprinter,
    unordered: bool,
    key: u64,
    sum: u64,
}

impl Parts<'_> {
    fn apart<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<u64, Stop> {
        let mut branch = self.to.branch();
        branch.add(&self.key);
        let fed = feed(value, &mut branch);
        let value = self.to.join(&mut { branch });
        fed.map(|()| value)
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stop> {
        if !self.unordered {
            return feed(value, self.to);
        }
        self.sum = self.sum.wrapping_add(self.apart(value)?);
        self.key = 0;
        Ok(())
    }

    fn close(self) -> Result<(), Stop> {
        self.to.add(&(0u8, self.sum));
        Ok(())
    }
}

macro_rules! parts {
    ($($trait:ident::$method:ident($($name:ident)?)),*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = ();
            type Error = Stop;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Result<(), Stop> {
                // Fields can be left out, so a value alone does not say which one it is.
                $(self.to.add(&(31u8, $name));)?
                self.item(value)
            }

            fn end(self) -> Result<(), Stop> {
                self.close()
            }
        }
    )*};
}
parts!(
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(name),
    SerializeStructVariant::serialize_field(name)
);

impl ser::SerializeMap for Parts<'_> {
    type Ok = ();
    type Error = Stop;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Stop> {
        if !self.unordered {
            return feed(key, self.to);
        }
        self.key = self.apart(key)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stop> {
        self.item(value)
    }

    fn end(self) -> Result<(), Stop> {
        self.close()
    }
}
