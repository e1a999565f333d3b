//! The node's Unix socket: its owner's requests, and applications' sessions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use super::mailbox::{Event, Record};
use super::session::Session;
use super::state::Node;
use super::wait::until;
use super::{agent, join, reload, report, survey};
use crate::config::{self, User};
use crate::{Error, Name, Token, frame, limits};

const GREETING_BYTES: usize = 1024;
const REQUEST_TIME: Duration = Duration::from_secs(30);

/// Anyone may connect. The kernel says who has, and the configuration what they may do.
pub fn listen(folder: &Path) -> Result<UnixListener, Error> {
    let path = folder.join(config::SOCKET);
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path).map_err(Error::at("listen on", &path))?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o666))
        .map_err(Error::at("open up", &path))?;
    Ok(listener)
}

pub async fn serve(node: Rc<Node>, listener: UnixListener) {
    // Other users cannot crowd the owner out.
    let [for_owner, for_others] =
        [(); 2].map(|()| Arc::new(Semaphore::new(limits::LOCAL_CONNECTIONS)));
    for id in (0..=u32::MAX).cycle() {
        let accepted =
            listener.accept().await.and_then(|(stream, _)| Ok((stream.peer_cred()?, stream)));
        let Ok((peer, mut stream)) = accepted else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (node, user) = (node.clone(), User(peer.uid()));
        let place =
            if user.is_owner() { &for_owner } else { &for_others }.clone().try_acquire_owned();
        spawn_local(async move {
            let answered = match place {
                Ok(_place) => answer(&node, &mut stream, user, id).await,
                Err(_) => Error::refused("the node has too many local connections"),
            };
            if let Err(error) = answered {
                node.log.refuse(&format!("user {}", user.0), &error.to_string());
                let _ = stream
                    .write_all(&frame::of(&[&[frame::REFUSED], error.to_string().as_bytes()]))
                    .await;
            }
        });
    }
}

async fn answer(
    node: &Rc<Node>,
    stream: &mut UnixStream,
    user: User,
    id: u32,
) -> Result<(), Error> {
    if !user.is_owner() && !node.settings().sessions.values().any(|users| users.contains(&user)) {
        return Error::refused("this user is not listed under [sessions] in node.toml");
    }
    let request = receive(stream, 2 * limits::TOKEN_BYTES).await?;
    let [frame::VERSION, verb, argument @ ..] = &request[..] else {
        return Error::refused("the node speaks another version than its client");
    };
    let name = |bytes| String::from_utf8_lossy(bytes).parse::<Name>();
    let result = match *verb {
        frame::SESSION => {
            let mut parts = argument.splitn(2, |&byte| byte == b'\n');
            let (protocol, greeting) =
                (name(parts.next().unwrap_or_default())?, parts.next().unwrap_or_default());
            if !node.settings().may_talk(user, &protocol) {
                return Error::refused(format!("this user may not open a session with {protocol}"));
            }
            if greeting.len() > GREETING_BYTES {
                return Error::refused(format!("a greeting is limited to {GREETING_BYTES} bytes"));
            }
            let is_alike = |other: &&Rc<Session>| other.user.is_owner() == user.is_owner();
            if node.sessions.borrow().values().filter(is_alike).count() >= limits::SESSIONS {
                return Error::refused("the node has too many sessions");
            }
            let session = Session::new(protocol, greeting.into(), user);
            converse(node, stream, id, Rc::new(session)).await;
            return Ok(());
        }
        _ if !user.is_owner() => return Error::refused("only the node's owner may do this"),
        frame::STATUS => serde_json::to_vec(&report::status(node).await),
        frame::TREE => serde_json::to_vec(&report::tree(node, &name(argument)?).await?),
        frame::FLEET => serde_json::to_vec(&survey::fleet(node).await?),
        frame::RELOAD => reload::reload(node).map(|()| Ok(Vec::new()))?,
        frame::INVITE => {
            let invite =
                serde_json::from_slice(argument).map_err(Error::doing("read the terms"))?;
            Ok(join::invite(node, &invite)?.to_string().into_bytes())
        }
        frame::INJECT => {
            let authorised =
                agent::authorise(node, Token(String::from_utf8_lossy(argument).into()))?;
            let jar = receive(stream, limits::JAR_BYTES).await?;
            authorised.claims().check_jar(&jar)?;
            let protocol = agent::create(node, authorised, async { Ok(jar) }).await?;
            node.store.save().await?;
            protocol.started().await.map(|()| Ok(Vec::new()))?
        }
        frame::REVOKE => {
            let revocation =
                serde_json::from_slice(argument).map_err(Error::doing("read the revocation"))?;
            agent::revoke(node, vec![revocation])?;
            node.store.save().await.map(|()| Ok(Vec::new()))?
        }
        _ => return Error::refused("the node does not know this request"),
    };
    let result = result.map_err(Error::doing("write the answer"))?;
    let _ = stream.write_all(&frame::of(&[&[frame::DONE], &result])).await;
    Ok(())
}

async fn receive(stream: &mut UnixStream, limit: usize) -> Result<Vec<u8>, Error> {
    let mut request = Vec::new();
    let received =
        tokio::time::timeout(REQUEST_TIME, frame::receive(stream, limit, &mut request)).await;
    received.unwrap_or_else(|late| Err(late.into())).map_err(Error::doing("read a request"))?;
    Ok(request)
}

/// A session belongs to the node and a name, not to a cell, so it outlives crashes and upgrades.
async fn converse(node: &Node, stream: &mut UnixStream, id: u32, session: Rc<Session>) {
    let post = |event, body| {
        node.protocol(&session.protocol)
            .iter()
            .for_each(|running| running.post(event, Record::about(id, body)));
    };
    node.sessions.borrow_mut().insert(id, session.clone());
    session.send(&[frame::DONE]);
    post(Event::Opened, &session.greeting);
    let (reader, mut writer) = stream.split();
    let inward = async {
        let (mut reader, mut message) = (BufReader::new(reader), Vec::new());
        while frame::receive(&mut reader, limits::MESSAGE_BYTES, &mut message).await.is_ok() {
            let delivery = deliver(node, &session.protocol, Record::about(id, &message));
            tokio::select! {
                biased;
                () = delivery => {}
                () = abandoned(node, &session.protocol, reader.get_ref().as_ref()) => {
                    let reason = "a session hung up before it took its messages, which are dropped";
                    node.log.refuse(session.protocol.as_str(), reason);
                    break;
                }
            }
        }
    };
    // What an application sent before it hung up is still delivered.
    let outward = async {
        loop {
            let _ = writer.write_all(&session.next().await).await;
        }
    };
    tokio::select! {
        biased;
        () = session.forbidden.notified() => {}
        () = outward => {}
        () = inward => {}
    }
    node.sessions.borrow_mut().remove(&id);
    post(Event::Closed, &[]);
}

/// Waits for a version of the protocol that has room for the message.
async fn deliver(node: &Node, name: &Name, message: Record<'_>) {
    loop {
        let protocol = until(&node.changed, || node.protocol(name)).await;
        if protocol.has_room() || protocol.while_it_lives(protocol.room()).await.is_some() {
            protocol.counters.borrow_mut().hear_application();
            return protocol.post(Event::Message, message);
        }
    }
}

/// Returns once the application has hung up and the protocol is absent or stuck.
async fn abandoned(node: &Node, name: &Name, stream: &UnixStream) {
    let began = Instant::now();
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let has_hung_up = stream
            .try_write(&[])
            .is_err_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe);
        if has_hung_up
            && (node.protocol(name).is_none() || began.elapsed() > limits::ABANDONED_TIME)
        {
            return;
        }
    }
}
