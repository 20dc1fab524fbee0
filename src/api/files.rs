//! Opening and saving.

use std::io::Write;
use std::path::Path;

use super::Workbook;
use crate::error::{Error, Result};
use crate::import::{self, Conversion, Format};
use crate::limits::Limits;
use crate::xlsx::{self, Package, WriteFault};

/// Where a workbook came from.
#[derive(Default)]
pub(super) enum Origin {
    #[default]
    New,
    Xlsx(Box<Package>),
    Converted(Conversion),
}

impl Workbook {
    /// Reads an xlsx, xlsm, xls, xlsb or ods file, whatever its name. It uses the current rayon pool, as saving does.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_limits(path, Limits::default())
    }

    /// As [`open`](Self::open), with other limits.
    pub fn open_with_limits(path: impl AsRef<Path>, limits: Limits) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
        let mut workbook = Self::read(bytes, limits, &path.display().to_string())?;
        workbook.engine.book.path = Some(std::path::absolute(path).unwrap_or_else(|_| path.into()).into());
        Ok(workbook)
    }

    /// Reads a workbook from the contents of a file.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::from_bytes_with_limits(bytes, Limits::default())
    }

    /// As [`from_bytes`](Self::from_bytes), with other limits.
    pub fn from_bytes_with_limits(bytes: impl Into<Vec<u8>>, limits: Limits) -> Result<Self> {
        Self::read(bytes.into(), limits, "the workbook")
    }

    fn read(bytes: Vec<u8>, limits: Limits, file: &str) -> Result<Self> {
        let read = match Format::of(&bytes) {
            Some(format) => import::read(&bytes, format, limits).map(|(book, lost)| (book, Origin::Converted(lost))),
            None => xlsx::read(bytes, limits).map(|(book, package)| (book, Origin::Xlsx(Box::new(package)))),
        };
        let (book, origin) =
            read.map_err(|fault| Error::Format { file: file.to_owned(), reason: fault.to_string() })?;
        Ok(Self::with(book, origin))
    }

    /// Whether it was read from xls, xlsb or ods. Saving then writes another format, so it needs another path.
    pub fn is_converted(&self) -> bool {
        matches!(self.origin, Origin::Converted(_))
    }

    /// What a converted workbook has lost, in words for the user. Empty for any other.
    pub fn conversion_notes(&self) -> &[String] {
        match &self.origin {
            Origin::Converted(conversion) => &conversion.notes,
            Origin::New | Origin::Xlsx(_) => &[],
        }
    }

    /// Saves as xlsx, with the values as they stand. Whatever happens, `path` holds its old contents or the new ones.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        xlsx::save_atomically(path, |file| self.write(file)).map_err(|fault| match fault {
            WriteFault::Io(cause) => Error::Write { path: path.into(), cause },
            WriteFault::Format(fault) => Error::Format { file: path.display().to_string(), reason: fault.to_string() },
        })
    }

    /// The contents of the file that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes)
            .map_err(|fault| Error::Format { file: "the workbook".into(), reason: fault.to_string() })?;
        Ok(bytes)
    }

    fn write(&self, out: impl Write + Send) -> std::result::Result<(), WriteFault> {
        let book = &self.engine.book;
        match &self.origin {
            Origin::Xlsx(package) => xlsx::write(book, package, out),
            Origin::New => xlsx::write(book, &xlsx::skeleton(book, &[])?, out),
            Origin::Converted(conversion) => xlsx::write(book, &xlsx::skeleton(book, &conversion.tabs)?, out),
        }
    }
}
