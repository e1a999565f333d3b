//! Reading a body, and then passing it on as if it had not been read.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Either};
use hyper::body::{Body, Frame, SizeHint};

const BODY_TIME: Duration = Duration::from_secs(60);

/// A body as it came, or one that the guard has read or written.
pub type GuardedBody<B> = Either<B, Buffered<B>>;

/// What has been read of a body, and what has not.
pub struct Buffered<B> {
    read: Bytes,
    rest: Option<Pin<Box<B>>>,
}

/// Most bodies come in one piece, which is not copied.
#[derive(Default)]
struct Pieces {
    earlier: Vec<u8>,
    last: Bytes,
}

/// A body that keeps a count up until it has been written.
pub struct Counted<B> {
    pub body: B,
    pub _count: Option<Arc<()>>,
}

/// All of a body, if the guard has read it to its end.
pub fn bytes<B: Body<Data = Bytes>>(body: &GuardedBody<B>) -> Option<&[u8]> {
    match body {
        Either::Left(_) => None,
        Either::Right(read) => read.whole().map(|bytes| &**bytes),
    }
}

impl<B: Body<Data = Bytes>> Buffered<B> {
    /// Reads to the end, or until there are over `most` bytes. Gives `None` if the body breaks
    /// off or stalls. Trailers are dropped.
    pub(crate) async fn read(body: B, most: usize) -> Option<Self> {
        let reading = async {
            let (mut body, mut pieces, mut length) = (Box::pin(body), Pieces::default(), 0);
            let rest = loop {
                if body.size_hint().lower().saturating_add(length) > most as u64 {
                    break Some(body);
                }
                if body.is_end_stream() {
                    break None;
                }
                let Some(frame) = body.frame().await else { break None };
                let data = frame.ok()?.into_data().unwrap_or_default();
                length += data.len() as u64;
                pieces.add(data);
            };
            Some(Self { read: pieces.join(), rest })
        };
        tokio::time::timeout(BODY_TIME, reading).await.ok()?
    }

    /// The body, unless it was too large to read.
    pub(crate) fn whole(&self) -> Option<&Bytes> {
        self.rest.is_none().then_some(&self.read)
    }
}

impl Pieces {
    fn add(&mut self, piece: Bytes) {
        self.earlier.extend_from_slice(&std::mem::replace(&mut self.last, piece));
    }

    fn join(mut self) -> Bytes {
        if self.earlier.is_empty() {
            return self.last;
        }
        self.add(Bytes::new());
        self.earlier.into()
    }
}

impl<B> From<Bytes> for Buffered<B> {
    fn from(read: Bytes) -> Self {
        Self { read, rest: None }
    }
}

impl<B: Body<Data = Bytes>> Body for Buffered<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if !self.read.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.read)))));
        }
        self.rest.as_mut().map_or(Poll::Ready(None), |rest| rest.as_mut().poll_frame(context))
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.rest.as_ref().is_none_or(|rest| rest.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        let total = rest.and_then(|rest| rest.checked_add(self.read.len() as u64));
        total.map(SizeHint::with_exact).unwrap_or_default()
    }
}

impl<B: Body + Unpin> Body for Counted<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
