//! QUIC with raw public keys (RFC 7250), each end's pinned by the other. There are no certificates.

use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Duration;

use ::ring::hmac;
use quinn::crypto::rustls::{HandshakeData, QuicClientConfig, QuicServerConfig};
use quinn::{Connection, Endpoint, EndpointConfig, TokioRuntime, TransportConfig};
use quinn_proto::HashedConnectionIdGenerator;
use rustls::client::AlwaysResolvesClientRawPublicKeys;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{AlwaysResolvesServerRawPublicKeys, NoServerSessionStorage};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, SignatureScheme};

use crate::config::Config;
use crate::{Error, PublicKey, SecretKey, limits};

/// Names the version of everything that is said on a link.
pub const LINK: &[u8] = b"skep-mesh/2";
/// The same, for the call of a node that has a ticket.
pub const JOIN: &[u8] = b"skep-join/1";
/// In DER, an Ed25519 key is one of these and then its 32 bytes (RFC 8410).
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const SECRET_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// Whose keys get through the handshake.
#[derive(Clone, Copy, PartialEq)]
pub enum Callers {
    Neighbours,
    /// While a ticket is open. The caller's key is proved all the same, and is judged afterwards.
    Anyone,
}

/// Listens, and lets in the neighbours' keys alone.
pub fn endpoint(config: &Config, key: &SecretKey) -> Result<Endpoint, Error> {
    let (server, runtime) = (server(config, key, Callers::Neighbours)?, Arc::new(TokioRuntime));
    UdpSocket::bind(config.listen)
        .and_then(|socket| Endpoint::new(lasting(key), Some(server), socket, runtime))
        .map_err(Error::doing(&format!("listen on {}", config.listen)))
}

/// One that takes no calls.
pub fn calling_endpoint(socket: UdpSocket) -> std::io::Result<Endpoint> {
    Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(TokioRuntime))
}

pub fn server(
    config: &Config,
    key: &SecretKey,
    callers: Callers,
) -> Result<quinn::ServerConfig, Error> {
    let neighbours = config.neighbours.iter().map(|neighbour| neighbour.key);
    let pinned = Pinned::to((callers == Callers::Neighbours).then(|| neighbours.collect()));
    let mut tls = rustls::ServerConfig::builder_with_provider(pinned.provider.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(Error::doing("set up TLS"))?
        .with_client_cert_verifier(pinned)
        .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(identity(key)?)));
    tls.alpn_protocols = vec![LINK.into(), JOIN.into()];
    // Each connection proves both keys afresh.
    (tls.session_storage, tls.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
    let crypto = QuicServerConfig::try_from(tls).map_err(Error::doing("set up QUIC"))?;
    let mut server = quinn::ServerConfig::with_crypto(Arc::new(crypto));
    let mut transport = transport(config);
    if callers == Callers::Anyone {
        transport.receive_window(limits::STRANGER_BYTES.into());
    }
    server.transport_config(transport.into()).max_incoming(limits::NEIGHBOURS);
    server.incoming_buffer_size_total(1 << 20);
    Ok(server)
}

/// For calling the node whose key is `expected`. The purpose is [`LINK`] or [`JOIN`].
pub fn caller(
    config: &Config,
    key: &SecretKey,
    expected: PublicKey,
    purpose: &[u8],
) -> Result<quinn::ClientConfig, Error> {
    let pinned = Pinned::to(Some(vec![expected]));
    let mut tls = rustls::ClientConfig::builder_with_provider(pinned.provider.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(Error::doing("set up TLS"))?
        .dangerous()
        .with_custom_certificate_verifier(pinned)
        .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(identity(
            key,
        )?)));
    tls.alpn_protocols = vec![purpose.into()];
    tls.resumption = rustls::client::Resumption::disabled();
    let crypto = QuicClientConfig::try_from(tls).map_err(Error::doing("set up QUIC"))?;
    let mut client = quinn::ClientConfig::new(Arc::new(crypto));
    let mut transport = transport(config);
    if purpose == JOIN {
        transport.max_idle_timeout(limits::JOIN_TIME.try_into().ok());
    }
    client.transport_config(transport.into());
    Ok(client)
}

/// The key that the other end has proved to hold.
pub fn peer(connection: &Connection) -> Option<PublicKey> {
    let keys = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    public_key(keys.first()?)
}

pub fn is_for_joining(connection: &Connection) -> bool {
    let agreed = connection.handshake_data().and_then(|it| it.downcast::<HandshakeData>().ok());
    agreed.is_some_and(|agreed| agreed.protocol.as_deref() == Some(JOIN))
}

/// With secrets that outlast the process, a node that has restarted can reset a link that only its
/// neighbour remembers (RFC 9000, 10.3), which would else lose capsules until it timed out.
fn lasting(key: &SecretKey) -> EndpointConfig {
    let root = hmac::Key::new(hmac::HMAC_SHA256, key.seed());
    let [resets, ids] = [b"skep resets", b"skep id key"].map(|label| hmac::sign(&root, label));
    let ids = u64::from_be_bytes(std::array::from_fn(|at| ids.as_ref()[at]));
    let resets = hmac::Key::new(hmac::HMAC_SHA256, resets.as_ref());
    let mut config = EndpointConfig::new(Arc::new(resets));
    config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(ids)));
    config
}

fn transport(config: &Config) -> TransportConfig {
    let mut transport = TransportConfig::default();
    transport
        .max_idle_timeout(config.link_timeout.try_into().ok())
        .keep_alive_interval(Some(config.link_timeout / 4))
        // With the default of 333 ms, one lost packet would use up the time for a handshake.
        .initial_rtt(Duration::from_millis(50))
        // A protocol that is being upgraded has two streams for a moment.
        .max_concurrent_uni_streams((2 * limits::PROTOCOLS as u32).into())
        // Surveys, which wait for the nodes beyond, leave room for the downloader.
        .max_concurrent_bidi_streams((8 + limits::SURVEYS as u32).into())
        .stream_receive_window(limits::INCOMING_BYTES.into())
        .datagram_receive_buffer_size(None);
    transport
}

fn identity(key: &SecretKey) -> Result<Arc<CertifiedKey>, Error> {
    let secret = PrivatePkcs8KeyDer::from([SECRET_PREFIX, key.seed()].concat());
    let signer = ring::sign::any_eddsa_type(&secret).map_err(Error::doing("use the node's key"))?;
    let public = CertificateDer::from([PUBLIC_PREFIX, &key.public().0].concat());
    Ok(Arc::new(CertifiedKey::new(vec![public], signer)))
}

fn public_key(der: &[u8]) -> Option<PublicKey> {
    der.strip_prefix(PUBLIC_PREFIX)?.try_into().ok().map(PublicKey)
}

#[derive(Debug)]
struct Pinned {
    /// Without a list, any.
    keys: Option<Vec<PublicKey>>,
    provider: Arc<CryptoProvider>,
}

impl Pinned {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, as docs/mesh.md says")]
    fn to(keys: Option<Vec<PublicKey>>) -> Arc<Self> {
        Arc::new(Self { keys, provider: ring::default_provider().into() })
    }

    fn check(&self, presented: &[u8]) -> Result<(), rustls::Error> {
        let is_taken = |key| self.keys.as_ref().is_none_or(|keys| keys.contains(&key));
        match public_key(presented).is_some_and(is_taken) {
            true => Ok(()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }
}

/// The methods that the two traits have in common.
macro_rules! verifies_raw_keys {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            let algorithms = &self.provider.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &key[..].into(), signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Pinned {
    verifies_raw_keys!();

    fn verify_server_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.check(key).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Pinned {
    verifies_raw_keys!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.check(key).map(|()| ClientCertVerified::assertion())
    }
}
