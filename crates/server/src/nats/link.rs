//! The connection to NATS, its streams, and messages of any size.

use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{
    Config, LastRawMessageErrorKind, RetentionPolicy, StorageType, Stream,
};
use async_nats::jetstream::{self, Context, Message};
use async_nats::{Client, ConnectOptions, ServerAddr};
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::json;

use super::protocol::{HEARTBEAT, JOBS, PARTS, RESULTS, SILENCE};
use crate::crypto::new_id;
use crate::error::Error;
use crate::format::v2::Envelope;
use crate::format::{Upgraded, decode, encode};
use crate::{config, log};

pub type Result<T> = std::result::Result<T, async_nats::Error>;

/// What a server or a worker that died left in NATS is gone after this.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Link {
    pub client: Client,
    context: Context,
    replicas: usize,
}

impl Link {
    /// `urls` are separated by commas. No message here quotes one, since it may hold a password.
    pub async fn open(urls: &str, config: &config::Nats) -> std::result::Result<Self, Error> {
        let link = async {
            let servers: Vec<ServerAddr> =
                urls.split(',').map(|url| url.trim().parse()).collect::<std::io::Result<_>>()?;
            let client = options(&servers[0], config).await?.connect(servers).await?;
            let context = jetstream::new(client.clone());
            let link = Self { client, context, replicas: config.replicas.unwrap_or(1) };
            link.make_streams()
                .await
                .map_err(|error| format!("{error}; is JetStream on (-js), with memory to use?"))?;
            Result::Ok(link)
        };
        link.await.map_err(Error::doing("use NATS"))
    }

    /// Returns once JetStream has the message.
    pub async fn send(&self, subject: String, value: &impl Serialize) -> Result<()> {
        let (bytes, size) = (encode(value), self.part_size());
        let envelope = if bytes.len() <= size {
            Envelope::Whole(bytes.into())
        } else {
            let name = new_id();
            for (index, part) in bytes.chunks(size).enumerate() {
                self.context
                    .publish(format!("{PARTS}.{name}.{index}"), part.to_vec().into())
                    .await?
                    .await?;
            }
            Envelope::Parts { name, count: bytes.len().div_ceil(size) }
        };
        self.context.publish(subject, encode(&envelope).into()).await?.await?;
        Ok(())
    }

    /// What a message holds. The outer error may pass; the inner one says why it never can be read.
    pub async fn read<T: Upgraded>(
        &self,
        message: &Message,
    ) -> Result<std::result::Result<T, String>> {
        Ok(match decode(&message.payload) {
            Ok(Envelope::Whole(bytes)) => decode(&bytes),
            Ok(Envelope::Parts { name, count }) => {
                let mut bytes = Vec::new();
                for index in 0..count {
                    match self.last(PARTS, &format!("{name}.{index}")).await? {
                        Some(part) => bytes.extend(part.payload),
                        None => return Ok(Err("a part of it is gone".into())),
                    }
                }
                decode(&bytes)
            }
            Err(why) => Err(why),
        })
    }

    /// Removes a message, and its parts.
    pub async fn acknowledge(&self, message: &Message) -> Result<()> {
        message.ack().await?;
        self.remove_parts(&message.payload).await
    }

    /// Removes the message for `family.rest`, and its parts, whether or not anyone has taken it.
    pub async fn withdraw(&self, family: &str, rest: &str) -> Result<()> {
        let Some(message) = self.last(family, rest).await? else { return Ok(()) };
        // After a purge of one subject, NATS 2.9 never delivers what the stream held for the others.
        self.stream(family).await?.delete_message(message.sequence).await?;
        self.remove_parts(&message.payload).await
    }

    /// The last message that JetStream holds for `family.rest`.
    pub async fn last(&self, family: &str, rest: &str) -> Result<Option<StreamMessage>> {
        match self
            .stream(family)
            .await?
            .get_last_raw_message_by_subject(&format!("{family}.{rest}"))
            .await
        {
            Ok(message) => Ok(Some(message)),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// A message that nothing keeps. If the connection is down for long, it is dropped.
    pub async fn tell(&self, subject: String, value: &impl Serialize) {
        let _ = tokio::time::timeout(HEARTBEAT, self.client.publish(subject, encode(value).into()))
            .await;
    }

    /// A part comes back in base64, inside a reply that must fit too.
    pub fn part_size(&self) -> usize {
        (self.client.server_info().max_payload / 2).clamp(512, 512 << 10)
    }

    async fn remove_parts(&self, envelope: &[u8]) -> Result<()> {
        if let Ok(Envelope::Parts { name, .. }) = decode(envelope) {
            self.stream(PARTS).await?.purge().filter(format!("{PARTS}.{name}.*")).await?;
        }
        Ok(())
    }

    /// NATS may have been restarted, so this is done again after every failure.
    async fn make_streams(&self) -> Result<()> {
        let queue = RetentionPolicy::WorkQueue;
        for (family, retention) in
            [(JOBS, queue), (RESULTS, queue), (PARTS, RetentionPolicy::Limits)]
        {
            let config = Config {
                name: stream_name(family),
                subjects: vec![format!("{family}.>")],
                retention,
                // A deleted job must be on no disk, and the server's store has all that matters.
                storage: StorageType::Memory,
                max_age: LIFETIME,
                num_replicas: self.replicas,
                ..Config::default()
            };
            self.context.get_or_create_stream(config).await?;
        }
        Ok(())
    }

    /// Earlier releases kept the streams in files. Each is replaced once it is found empty.
    pub async fn move_streams_to_memory(&self) -> Result<()> {
        for name in [JOBS, RESULTS, PARTS].map(stream_name) {
            let stream = self.context.get_stream(&name).await?;
            let info = stream.cached_info();
            if info.config.storage == StorageType::File && info.state.messages == 0 {
                self.context.delete_stream(&name).await?;
            }
        }
        self.make_streams().await
    }

    async fn stream(&self, family: &str) -> Result<Stream<()>> {
        Ok(self.context.get_stream_no_info(stream_name(family)).await?)
    }
}

/// The messages of one durable consumer, asked for only when they can be dealt with.
pub struct Inbox {
    link: Link,
    family: &'static str,
    config: pull::Config,
    consumer: Option<PullConsumer>,
}

impl Inbox {
    /// All inboxes of one `name` share the messages for `family.rest`.
    pub fn new(link: &Link, family: &'static str, rest: &str, name: &str) -> Self {
        let config = pull::Config {
            durable_name: Some(name.into()),
            filter_subject: format!("{family}.{rest}"),
            ack_wait: SILENCE,
            max_ack_pending: 1 << 16,
            max_waiting: 1 << 16,
            ..pull::Config::default()
        };
        Self { link: link.clone(), family, config, consumer: None }
    }

    /// The next message, if one comes soon. A failure is logged, and mended at the next call.
    pub async fn next(&mut self) -> Option<Message> {
        match tokio::time::timeout(5 * HEARTBEAT, self.pull())
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(message) => message,
            Err(error) => {
                log::failure("hear from NATS", error);
                self.consumer = None;
                tokio::time::sleep(HEARTBEAT).await;
                None
            }
        }
    }

    async fn pull(&mut self) -> Result<Option<Message>> {
        let consumer = match &self.consumer {
            Some(consumer) => consumer,
            None => {
                self.link.make_streams().await?;
                // This form of the request is the one that NATS has had since 2.9.
                let stream = self.link.stream(self.family).await?;
                self.consumer.insert(stream.create_consumer(self.config.clone()).await?)
            }
        };
        let asked = tokio::time::Instant::now();
        let mut batch = consumer.batch().max_messages(1).expires(2 * HEARTBEAT).messages().await?;
        match batch.next().await.transpose()? {
            None if asked.elapsed() < HEARTBEAT => Err("its consumer is gone".into()),
            message => Ok(message),
        }
    }
}

async fn options(server: &ServerAddr, config: &config::Nats) -> Result<ConnectOptions> {
    let mut options = ConnectOptions::new()
        .name("skep")
        // A partition is noticed after a few of these.
        .ping_interval(2 * HEARTBEAT)
        .reconnect_delay_callback(|tries| {
            HEARTBEAT.min(Duration::from_millis(100) * tries.min(10) as u32)
        })
        .event_callback(async |event| log::info("nats", json!({"state": event.to_string()})));
    let from_url = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let user = config.user.clone().or(server.username().map(from_url));
    options = match (user, config.password.clone().or(server.password().map(from_url))) {
        (Some(user), Some(password)) => options.user_and_password(user, password),
        (user, _) => config.token.clone().or(user).into_iter().fold(options, ConnectOptions::token),
    };
    if let Some(path) = &config.credentials {
        options = options.credentials_file(path).await?;
    }
    if let Some(path) = &config.ca {
        options = options.add_root_certificates(path.clone()).require_tls(true);
    }
    if let (Some(certificate), Some(key)) = (&config.certificate, &config.key) {
        options =
            options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
    }
    Ok(options)
}

fn stream_name(family: &str) -> String {
    family.replace('.', "_").to_uppercase()
}
