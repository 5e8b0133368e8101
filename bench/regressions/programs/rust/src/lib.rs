//! Decodes CBOR (RFC 8949).

const MAX_DEPTH: usize = 64;
const BREAK: u8 = 0xff;

const BIGNUM: u64 = 2;
const DECIMAL: u64 = 4;
const UUID: u64 = 37;
/// Our own tag: a CRC-32, a version byte and an encoded item, in one byte string.
const SEALED: u64 = 40_900;
const SELF_DESCRIBED: u64 = 55_799;

#[derive(Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
    Text(String),
    Uuid([u8; 16]),
    Array(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Tagged(u64, Box<Value>),
}

#[derive(Debug, PartialEq)]
pub enum Error {
    Truncated,
    Trailing,
    Malformed,
    TooDeep,
    BadText,
    BadTag(u64),
    BadChecksum,
}

pub fn decode(data: &[u8]) -> Result<Value, Error> {
    whole(data, 0)
}

fn whole(data: &[u8], depth: usize) -> Result<Value, Error> {
    let mut reader = Reader { data, at: 0 };
    let value = reader.item(depth)?;
    if reader.at < data.len() {
        return Err(Error::Trailing);
    }
    Ok(value)
}

struct Reader<'a> {
    data: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, size: u64) -> Result<&'a [u8], Error> {
        if size > (self.data.len() - self.at) as u64 {
            return Err(Error::Truncated);
        }
        let start = self.at;
        self.at += size as usize;
        Ok(&self.data[start..self.at])
    }

    /// The number that follows an initial byte, or None for an indefinite length.
    fn argument(&mut self, initial: u8) -> Result<Option<u64>, Error> {
        match initial & 31 {
            small @ 0..=23 => Ok(Some(small.into())),
            wide @ 24..=27 => {
                let bytes = self.take(1 << (wide - 24))?;
                Ok(Some(bytes.iter().fold(0, |n, &b| n << 8 | u64::from(b))))
            }
            31 => Ok(None),
            _ => Err(Error::Malformed),
        }
    }

    fn has_more(&mut self, length: Option<u64>, read: usize) -> bool {
        if let Some(length) = length {
            return (read as u64) < length;
        }
        let ends = self.data.get(self.at) == Some(&BREAK);
        self.at += usize::from(ends);
        !ends
    }

    fn string(&mut self, major: u8, length: Option<u64>) -> Result<Vec<u8>, Error> {
        if let Some(length) = length {
            return Ok(self.take(length)?.to_vec());
        }
        let mut joined = Vec::new();
        while self.has_more(None, 0) {
            let initial = self.take(1)?[0];
            match self.argument(initial)? {
                Some(size) if initial >> 5 == major => joined.extend(self.take(size)?),
                _ => return Err(Error::Malformed),
            }
        }
        Ok(joined)
    }

    fn item(&mut self, depth: usize) -> Result<Value, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let initial = self.take(1)?[0];
        match (initial >> 5, self.argument(initial)?) {
            (0, Some(number)) => Ok(Value::Integer(number.into())),
            (1, Some(number)) => Ok(Value::Integer(-1 - i128::from(number))),
            (2, length) => self.string(2, length).map(Value::Bytes),
            (3, length) => String::from_utf8(self.string(3, length)?)
                .map(Value::Text)
                .map_err(|_| Error::BadText),
            (4, length) => {
                let mut items = Vec::new();
                while self.has_more(length, items.len()) {
                    items.push(self.item(depth + 1)?);
                }
                Ok(Value::Array(items))
            }
            (5, length) => {
                let mut pairs = Vec::new();
                while self.has_more(length, pairs.len()) {
                    pairs.push((self.item(depth + 1)?, self.item(depth + 1)?));
                }
                Ok(Value::Map(pairs))
            }
            (6, Some(tag)) => tagged(tag, self.item(depth + 1)?, depth),
            (7, Some(bits)) => simple(initial & 31, bits),
            _ => Err(Error::Malformed),
        }
    }
}

fn simple(kind: u8, bits: u64) -> Result<Value, Error> {
    match kind {
        20 | 21 => Ok(Value::Bool(kind == 21)),
        22 | 23 => Ok(Value::Null),
        25 => Ok(Value::Float(half(bits as u16))),
        26 => Ok(Value::Float(f32::from_bits(bits as u32).into())),
        27 => Ok(Value::Float(f64::from_bits(bits))),
        _ => Err(Error::Malformed),
    }
}

fn half(bits: u16) -> f64 {
    let sign = if bits >> 15 == 1 { -1.0 } else { 1.0 };
    let fraction = f64::from(bits & 1023);
    sign * match i32::from(bits >> 10 & 31) {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (fraction + 1024.0) * 2f64.powi(exponent - 25),
    }
}

fn tagged(tag: u64, content: Value, depth: usize) -> Result<Value, Error> {
    let bad = Error::BadTag(tag);
    match (tag, content) {
        (SELF_DESCRIBED, content) => Ok(content),
        (BIGNUM, Value::Bytes(bytes)) if bytes.len() < 16 => Ok(Value::Integer(
            bytes.iter().fold(0, |n, &b| n * 256 + i128::from(b)),
        )),
        (DECIMAL, Value::Array(parts)) => match parts[..] {
            [Value::Integer(exponent @ -300..=300), Value::Integer(mantissa)] => {
                Ok(Value::Float(mantissa as f64 * 10f64.powi(exponent as i32)))
            }
            _ => Err(bad),
        },
        (UUID, Value::Bytes(bytes)) => bytes.try_into().map(Value::Uuid).map_err(|_| bad),
        (SEALED, Value::Bytes(bytes)) => unseal(&bytes, depth),
        (BIGNUM | DECIMAL | UUID | SEALED, _) => Err(bad),
        (_, content) => Ok(Value::Tagged(tag, Box::new(content))),
    }
}

fn unseal(bytes: &[u8], depth: usize) -> Result<Value, Error> {
    let (checksum, body) = bytes.split_first_chunk().ok_or(Error::Truncated)?;
    if body.is_empty() || u32::from_be_bytes(*checksum) != crc32(body) {
        return Err(Error::BadChecksum);
    }
    match body {
        [1, item @ ..] => whole(item, depth + 1),
        _ => Err(Error::BadTag(SEALED)),
    }
}

fn crc32(bytes: &[u8]) -> u32 {
    !bytes.iter().fold(!0, |crc, &byte| {
        (0..8).fold(crc ^ u32::from(byte), |crc, _| {
            crc >> 1 ^ 0xedb8_8320 & (crc & 1).wrapping_neg()
        })
    })
}
