//! Reads the archives in which work is handed in. The first bytes decide the format, not the name.

use std::io::{self, BufReader, Read, Seek};

use zip::result::ZipError;

/// The most memory that a decompressor may ask for. `xz -9` needs 65 MiB.
const MAX_DICTIONARY_KIB: u32 = 256 << 10;
const EXTENSIONS: [&str; 13] =
    ["zip", "jar", "7z", "tar", "tgz", "gz", "tbz", "tbz2", "bz2", "txz", "xz", "tzst", "zst"];
/// Archives of these kinds are not read. They must not pass for a submission with no source.
const UNREAD_EXTENSIONS: [&str; 10] =
    ["rar", "zipx", "lz", "lzma", "lz4", "lzh", "cab", "sitx", "dmg", "iso"];

/// Gets each file's path and content. A link or an unreadable file has an error for its content.
pub type Visitor<'v> = dyn FnMut(&str, io::Result<&mut dyn Read>) -> io::Result<()> + 'v;

/// Whether the name is an archive's, readable or not.
pub fn is_archive(name: &str) -> bool {
    has_one_of(name, &EXTENSIONS) || has_one_of(name, &UNREAD_EXTENSIONS)
}

pub fn is_7z(bytes: &[u8]) -> bool {
    bytes.starts_with(b"7z\xbc\xaf\x27\x1c")
}

/// Visits the files of an archive. No more than `limit` bytes of a tar archive are read.
///
/// An error of the kind `Unsupported` says that the archive may be sound, and one of the kind
/// `InvalidInput` stands for a link. A stranger's 7z archive belongs in a cell, since its reader
/// allocates whatever a header asks for.
pub fn visit(
    name: &str,
    mut archive: impl Read + Seek,
    limit: u64,
    each: &mut Visitor,
) -> io::Result<()> {
    let mut start = Vec::new();
    (&mut archive).take(512).read_to_end(&mut start)?;
    archive.rewind()?;
    let archive = BufReader::new(archive);
    let mut tar = |stream: &mut dyn Read| visit_tar(stream, limit, each);
    match &start[..] {
        _ if start.get(257..262) == Some(b"ustar") => tar(&mut { archive }),
        [b'P', b'K', ..] => visit_zip(archive, each),
        _ if is_7z(&start) => visit_7z(archive, each),
        [0x1f, 0x8b, ..] => tar(&mut flate2::bufread::MultiGzDecoder::new(archive)),
        [b'B', b'Z', b'h', ..] => tar(&mut bzip2::bufread::MultiBzDecoder::new(archive)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            tar(&mut lzma_rust2::XzReader::new_mem_limit(archive, true, MAX_DICTIONARY_KIB))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => tar(&mut unzstd(archive)?),
        [b'R', b'a', b'r', b'!', ..] => Err(unsupported("a RAR archive")),
        _ if has_one_of(name, &UNREAD_EXTENSIONS) => Err(unsupported("an archive of this kind")),
        // An old tar archive has no mark, and a zip may follow a script.
        _ if has_one_of(name, &["tar"]) => tar(&mut { archive }),
        _ => visit_zip(archive, each),
    }
}

fn visit_zip(archive: impl Read + Seek, each: &mut Visitor) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(archive).map_err(zip_error)?;
    for index in 0..zip.len() {
        let mut raw = zip.by_index_raw(index).map_err(zip_error)?;
        // macOS writes names in UTF-8 without saying so.
        let name = match str::from_utf8(raw.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => raw.name().map_err(zip_error)?.into(),
        };
        if name.ends_with(['/', '\\']) {
            continue;
        } else if raw.is_symlink() {
            each(&name, Err(link()))?;
        } else if raw.encrypted() {
            each(&name, Err(unsupported("an archive with a password")))?;
        } else if raw.compression() == zip::CompressionMethod::ZSTD {
            // The zip crate would bring a C library for this one.
            each(&name, Ok(&mut unzstd(&mut raw)?))?;
        } else {
            drop(raw);
            match zip.by_index(index) {
                Ok(mut file) => each(&name, Ok(&mut file))?,
                Err(error) => each(&name, Err(zip_error(error)))?,
            }
        }
    }
    Ok(())
}

fn visit_tar(stream: &mut dyn Read, limit: u64, each: &mut Visitor) -> io::Result<()> {
    let mut stream = stream.take(limit);
    let visited = tar::Archive::new(&mut stream).entries()?.try_for_each(|entry| {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        match entry.header().entry_type() {
            kind if kind.is_symlink() || kind.is_hard_link() => each(&name, Err(link())),
            kind if kind.is_file() && !name.ends_with('/') => each(&name, Ok(&mut entry)),
            _ => Ok(()),
        }
    });
    // The checksum of a compressed stream is at its end.
    let visited = visited.and_then(|()| io::copy(&mut stream, &mut io::sink()));
    if stream.limit() == 0 {
        let limit = skep_text::units::show_size(limit);
        return Err(io::Error::other(format!("it holds more than {limit}")));
    }
    visited.map(drop)
}

fn visit_7z(archive: impl Read + Seek, each: &mut Visitor) -> io::Result<()> {
    use sevenz_rust2::{ArchiveReader, Error, Password};
    let convert = |error| match error {
        Error::PasswordRequired | Error::UnsupportedCompressionMethod(_) => {
            unsupported("a 7z archive with a password or a rare compression")
        }
        Error::Io(error, _) => error,
        error => io::Error::other(error),
    };
    let mut reader = ArchiveReader::new(archive, Password::empty()).map_err(convert)?;
    reader.set_thread_count(1);
    let visited = reader.for_each_entries(|entry, content| {
        if !entry.is_directory {
            each(&entry.name, Ok(content))?;
        }
        // The files share one stream, so the next begins only where this one ends.
        io::copy(content, &mut io::sink())?;
        Ok(true)
    });
    visited.map_err(convert)
}

fn unzstd(stream: impl Read) -> io::Result<impl Read> {
    ruzstd::decoding::StreamingDecoder::new(stream).map_err(io::Error::other)
}

fn zip_error(error: ZipError) -> io::Error {
    match error {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            unsupported(&format!("a zip of this kind ({error})"))
        }
        error => io::Error::other(format!("the archive is damaged: {error}")),
    }
}

fn unsupported(what: &str) -> io::Error {
    let message = format!("skep cannot read {what}; unpack it, or hand in a zip, tar or 7z");
    io::Error::new(io::ErrorKind::Unsupported, message)
}

fn link() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "it is a link")
}

fn has_one_of(name: &str, extensions: &[&str]) -> bool {
    let own = name.rsplit_once('.').map_or("", |(_, own)| own);
    extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension))
}
