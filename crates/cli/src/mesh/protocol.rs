//! `skep protocol`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use skep_mesh::{Error, Grants, Hash, Name, Revocation, SecretKey, Token, package};
use skep_text::units;

use super::ask::Ask;
use super::signing::{Capabilities, Key};
use super::{Folder, exit, print, skep};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a program once on every node, and print what each prints
    Ask(Box<Ask>),
    /// Write a small working protocol into a new folder
    New { folder: PathBuf },
    /// Compile a protocol and its companions into a jar, and print its hash
    Pack {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// [default: NAME.jar]
        #[arg(long, value_name = "JAR")]
        out: Option<PathBuf>,
        /// The JDK; else JAVA_HOME, else java on PATH
        #[arg(long, value_name = "HOME")]
        java: Option<PathBuf>,
    },
    /// Print the public half of a key, making the key if the file is not there
    Key {
        /// [default: ~/.local/share/skep/signer.key]
        file: Option<PathBuf>,
    },
    /// Write a token that lets a jar run, with some capabilities, for some time
    Sign(Box<Sign>),
    /// Start a signed protocol at one node
    Inject {
        jar: PathBuf,
        /// [default: the jar's name, with .token]
        #[arg(long, value_name = "FILE")]
        token: Option<PathBuf>,
        #[command(flatten)]
        folder: Folder,
    },
    /// End a protocol on every node, for good
    Revoke {
        /// The protocol's jar, or its hash
        #[arg(value_name = "JAR|HASH")]
        protocol: PathBuf,
        #[command(flatten)]
        key: Key,
        #[command(flatten)]
        folder: Folder,
    },
    /// Write the jar with the authors' API, Pathfinder and the Java session client
    Library {
        #[arg(default_value = "skep-mesh.jar")]
        out: PathBuf,
        /// The JDK; else JAVA_HOME, else java on PATH
        #[arg(long, value_name = "HOME")]
        java: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct Sign {
    jar: PathBuf,
    #[command(flatten)]
    key: Key,
    /// [default: the jar's name, with .token]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How long the protocol may run
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = skep_text::units::duration)]
    expires: Duration,
    /// Run it once on each node: it is not stored, and not restarted
    #[arg(long)]
    once: bool,
    /// Keys to sign with
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    use_key: Vec<Name>,
    #[command(flatten)]
    capabilities: Capabilities,
}

pub fn main(args: Args) -> ExitCode {
    exit(run(args.command))
}

fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Ask(ask) => ask.run(),
        Command::New { folder } => package::create(&folder),
        Command::Pack { folder, out, java } => {
            let packed = package::pack(&skep()?, &folder, java)?;
            let out = out.unwrap_or_else(|| format!("{}.jar", packed.name).into());
            write(&out, &packed.jar)?;
            say(format_args!(
                "{}packed {} {} into {out:?}",
                packed.messages, packed.name, packed.version
            ));
            print(Hash::of(&packed.jar))
        }
        Command::Key { file } => {
            print(SecretKey::load_or_create(&Key { key: file }.path()?)?.public())
        }
        Command::Sign(sign) => sign.run(),
        Command::Inject { jar, token, folder } => {
            let (bytes, token) =
                (package::read_jar(&jar)?, token.unwrap_or_else(|| Token::beside(&jar)));
            folder.client()?.inject(&bytes, &Token::load(&token)?)
        }
        Command::Revoke { protocol, key, folder } => {
            let hash = protocol.to_string_lossy().parse().or_else(|_| package::hash(&protocol))?;
            let (node, key) = (folder.client()?, SecretKey::load(&key.path()?)?);
            let running = || {
                let protocols = node.status()?.protocols;
                Ok::<_, Error>(protocols.into_iter().find(|protocol| protocol.hash == hash))
            };
            let before = running()?;
            node.revoke(&Revocation::sign(hash, &key))?;
            match (before, running()?) {
                (_, Some(other)) => {
                    return Err(Error::Refused(format!(
                        "{} {} runs on under another signer's token, which this key cannot revoke",
                        other.name, other.version
                    )));
                }
                (Some(ended), None) => say(format_args!("ended {} {}", ended.name, ended.version)),
                (None, None) => {
                    say(format_args!("revoked {hash}, which this node was not running"))
                }
            }
            Ok(())
        }
        Command::Library { out, java } => write(&out, &package::library(&skep()?, java)?),
    }
}

impl Sign {
    fn run(self) -> Result<(), Error> {
        let grants = Grants {
            once: self.once,
            keys: self.use_key.into_iter().collect(),
            ..self.capabilities.into()
        };
        let (jar, key) = (package::read_jar(&self.jar)?, SecretKey::load(&self.key.path()?)?);
        let out = self.out.unwrap_or_else(|| Token::beside(&self.jar));
        write(&out, format!("{}\n", Token::sign(&jar, &key, self.expires, &grants)?).as_bytes())?;
        say(format_args!("wrote {out:?}, good for {}", units::rough_duration(self.expires)));
        Ok(())
    }
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    std::fs::write(path, bytes)
        .map_err(|error| Error::Invalid(format!("cannot write {path:?}: {error}")))
}
