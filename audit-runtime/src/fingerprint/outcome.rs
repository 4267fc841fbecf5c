//! Tells a success from an error, and names an error's kind without reading its message.

use super::Fingerprint;
use super::ladder::rungs;
use std::convert::Infallible;
use std::fmt::{self, Debug, Write};
use std::mem;

rungs!(returned: Fallible Certain);

impl<'a, T, E> Fallible<'a, Result<T, E>> {
    #[inline]
    pub fn split(&self) -> Result<&'a T, &'a E> {
        self.value().as_ref()
    }
}

impl<'a, T> Certain<'a, T> {
    #[inline]
    pub fn split(&self) -> Result<&'a T, &'a Infallible> {
        Ok(self.value())
    }
}

/// An error's type and variant. The variant's name is worked out once for each kind.
pub struct ErrorKind<'a, E> {
    error: &'a E,
    variant: u64,
    name_variant: fn(&E) -> Option<String>,
}

/// An [`ErrorKind`] of any type.
pub trait AnyErrorKind {
    fn id(&self) -> u64;
    fn name(&self) -> String;
}

impl<E> AnyErrorKind for ErrorKind<'_, E> {
    fn id(&self) -> u64 {
        super::fold(super::fold(std::any::type_name::<E>().as_ptr().addr() as u64) ^ self.variant)
    }

    fn name(&self) -> String {
        let type_name = std::any::type_name::<E>();
        match super::guarded(|| (self.name_variant)(self.error)).flatten() {
            Some(variant) => format!("{type_name}::{variant}"),
            // A discriminant prints as `Discriminant(2)`.
            None if is_enum(self.error) => format!("{type_name}::#{}", number_of(self.error)),
            None => type_name.to_owned(),
        }
    }
}

/// Any other type has a discriminant too: a byte that is 0. So has the first variant of a
/// `#[repr(u8)]` enum, which we can tell only where that byte is all there is.
fn is_enum<E>(error: &E) -> bool {
    size_of::<mem::Discriminant<E>>() > 1
        || number_of(error) != "0"
        || (size_of::<E>() == 1 && size_of::<Option<E>>() == 1 && std::any::type_name::<E>() != "bool")
}

fn number_of<E>(error: &E) -> String {
    format!("{:?}", mem::discriminant(error)).matches(char::is_numeric).collect()
}

fn kind<E>(error: &E, name_variant: fn(&E) -> Option<String>) -> ErrorKind<'_, E> {
    ErrorKind { error, variant: super::word_of(&mem::discriminant(error)), name_variant }
}

rungs!(error: Io Declared Debugged Unnamed);

pub fn unmarked_error<E>(error: &E) -> Io<'_, E, super::ladder::Unmarked> {
    Io::new(error)
}

pub fn dyn_error<E>(error: &E) -> Unnamed<'_, E> {
    Unnamed::new(error)
}

impl<'a, M> Io<'a, std::io::Error, M> {
    pub fn kind(&self) -> ErrorKind<'a, std::io::Error> {
        let error = self.value();
        ErrorKind { error, variant: error.kind() as u64, name_variant: |error| Some(format!("{:?}", error.kind())) }
    }
}

impl<'a, E: Fingerprint> Declared<'a, E, super::ladder::Unmarked> {
    pub fn kind(&self) -> ErrorKind<'a, E> {
        kind(self.value(), |error| error.variant().map(str::to_owned))
    }
}

impl<'a, E: Debug> Debugged<'a, E> {
    pub fn kind(&self) -> ErrorKind<'a, E> {
        kind(self.value(), |error| {
            let mut first = FirstWord(None);
            // Only an enum has variants; any other type's first word could be its message.
            if is_enum(error) && !std::thread::panicking() {
                let _ = write!(first, "{error:?}");
            }
            first.0
        })
    }
}

impl<'a, E, M> Unnamed<'a, E, M> {
    pub fn kind(&self) -> ErrorKind<'a, E> {
        kind(self.value(), |_| None)
    }
}

/// Takes the variant's name that a derived `Debug` writes first. A hand-written one may write data
/// there, so it has to look like a name and be part of the program's own text.
struct FirstWord(Option<String>);

impl Write for FirstWord {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_name = text.starts_with(char::is_uppercase) && text.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_name && crate::os::is_in_program_image(text.as_ptr()) {
            self.0 = Some(text.to_owned());
        }
        Err(fmt::Error)
    }
}
