//! Random bytes, ids and digests.

pub fn random<const N: usize>() -> [u8; N] {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let bytes: [u8; 32] = random.expect("the kernel gives random bytes").expose();
    std::array::from_fn(|at| bytes[at])
}

/// A version 4 UUID, which is what Judge0's clients expect of a job's name.
pub fn new_id() -> String {
    uuid::Builder::from_random_bytes(random()).into_uuid().to_string()
}

pub type Digest = [u8; 32];

pub fn digest(bytes: &[u8]) -> Digest {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    std::array::from_fn(|at| digest.as_ref()[at])
}
