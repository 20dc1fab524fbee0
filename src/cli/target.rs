//! Where a recalculated workbook is saved.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use xlcalc::Precision;

use crate::cli::status::{CommandFailure, CommandResult};

/// The kinds of package that are saved as they were read. Excel refuses one whose extension is another of these.
const PACKAGES: [&str; 5] = ["xlsx", "xlsm", "xltx", "xltm", "xlam"];
/// The formats that are read, and saved as xlsx.
const CONVERTED: [&str; 4] = ["xls", "xla", "xlsb", "ods"];
/// Formats that someone may hope to get by naming them.
const FOREIGN: [&str; 8] = ["csv", "tsv", "txt", "pdf", "json", "xml", "html", "fods"];

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether `path` is a name for standard output, which then has no room for a summary.
pub fn is_standard_output(path: &Path) -> bool {
    ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == Path::new(name))
}

/// Equal for two names of one file, whether or not that exists yet.
pub fn identity(path: &Path) -> PathBuf {
    let in_folder = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

/// Whether `path` has the extension of a workbook.
pub fn is_workbook(path: &Path) -> bool {
    PACKAGES.iter().chain(&CONVERTED).any(|&known| known == extension(path))
}

/// Whether `path` has the extension of a format in which a sweep's results are not saved.
pub fn is_neither_csv_nor_workbook(path: &Path) -> bool {
    FOREIGN.iter().any(|&format| format == extension(path) && !["csv", "txt"].contains(&format))
}

/// The file that `-o` gives each book: itself, or one of the book's name if it is a folder.
///
/// A name that ends in a slash is a folder, and is made if need be.
pub fn outputs(books: &[PathBuf], output: Option<&Path>) -> CommandResult<Vec<Option<PathBuf>>> {
    if let Some(folder) = output.filter(|output| output.to_string_lossy().ends_with(std::path::is_separator)) {
        std::fs::create_dir_all(folder).map_err(|cause| {
            CommandFailure::unavailable(format!("cannot make the folder {}: {cause}", folder.display()))
        })?;
    }
    let Some(folder) = output.filter(|output| output.is_dir()) else {
        return match output {
            Some(output) if books.len() > 1 => Err(CommandFailure::usage(format!(
                "with several workbooks -o must be a folder, and {} is not one",
                output.display()
            ))),
            _ => Ok(vec![output.map(Path::to_owned); books.len()]),
        };
    };
    // Some file systems ignore letter case.
    let mut taken = HashSet::new();
    let place = |book: &PathBuf| {
        let mut path = folder.join(book.file_name().unwrap_or_default());
        if CONVERTED.contains(&extension(book).as_str()) {
            path.set_extension("xlsx");
        }
        if taken.insert(path.to_string_lossy().to_lowercase()) {
            Ok(Some(path))
        } else {
            Err(CommandFailure::usage(format!("two workbooks would be saved as {}", path.display())))
        }
    };
    books.iter().map(place).collect()
}

/// The file to save `book` in, unless its extension would not match its format.
pub fn checked<'a>(book: &'a Path, output: Option<&'a Path>, is_converted: bool) -> CommandResult<&'a Path> {
    let output = match output {
        Some(output) => output,
        None if is_converted => {
            let message = format!("{} can only be saved as xlsx: name the new file with -o", book.display());
            return Err(CommandFailure::usage(message));
        }
        None => return Ok(book),
    };
    let (from, to) = (extension(book), extension(output));
    let kind = if is_converted { Some("xlsx") } else { PACKAGES.into_iter().find(|&kind| kind == from) };
    let is_mismatch = if PACKAGES.contains(&to.as_str()) {
        kind.is_some_and(|kind| kind != to)
    } else {
        (is_converted || from != to) && CONVERTED.iter().chain(&FOREIGN).any(|&format| format == to)
    };
    if is_mismatch {
        let (book, output, kind) = (book.display(), output.display(), kind.unwrap_or("xlsx"));
        return Err(CommandFailure::usage(format!(
            "{book} is saved as {kind}, so {output} would not open: end its name in .{kind}"
        )));
    }
    Ok(output)
}

/// Results with seven digits replace the only copy of a workbook only if that precision was asked for.
pub fn check_precision(
    book: &Path,
    output: Option<&Path>,
    asked: Precision,
    used: Option<Precision>,
) -> CommandResult<()> {
    if output.is_none() && asked == Precision::Auto && used == Some(Precision::F32) {
        return Err(CommandFailure::usage(format!(
            "the device has only fp32, so {} is not overwritten: use -o, --precision f32 or --backend cpu",
            book.display()
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fallback_to_fp32_is_not_saved_in_place() {
        use Precision::{Auto, F32, F64};
        let check = |output: Option<&str>, asked, used| {
            let checked = check_precision(Path::new("a.xlsx"), output.map(Path::new), asked, used);
            checked.map_err(|failure| (failure.status.code(), failure.message.contains("a.xlsx is not overwritten")))
        };
        assert_eq!(check(None, Auto, Some(F32)), Err((2, true)));
        for (output, asked, used) in
            [(Some("b.xlsx"), Auto, Some(F32)), (None, F32, Some(F32)), (None, Auto, Some(F64)), (None, Auto, None)]
        {
            assert_eq!(check(output, asked, used), Ok(()));
        }
    }

    #[test]
    fn the_extension_must_suit_the_contents() {
        let cases = [
            ("a.xlsx", Some("b.XLSX"), false, true),
            ("a.xlsm", Some("b.xlsm"), false, true),
            ("a.xlsx", Some("b.xlsx.new"), false, true),
            ("download", Some("b.xlsm"), false, true),
            ("misnamed.xls", None, false, true),
            ("a.ods", Some("b.xlsx"), true, true),
            ("a.xlsm", Some("b.xlsx"), false, false),
            ("a.xlsx", Some("b.xlsm"), false, false),
            ("a.xlsx", Some("b.csv"), false, false),
            ("a.xls", Some("b.xls"), true, false),
            ("a.xlsb", Some("b.xlsm"), true, false),
            ("a.xls", None, true, false),
        ];
        for (book, output, is_converted, is_allowed) in cases {
            let target = checked(Path::new(book), output.map(Path::new), is_converted);
            assert_eq!(target.is_ok(), is_allowed, "{book} to {output:?}");
        }
    }
}
