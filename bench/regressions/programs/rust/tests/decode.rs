use cbor::{decode, Error, Value::*};

#[test]
fn numbers() {
    assert_eq!(decode(b"\x19\x03\xe8"), Ok(Integer(1000)));
    assert_eq!(decode(b"\x38\x63"), Ok(Integer(-100)));
    assert_eq!(decode(b"\xf9\x3e\x00"), Ok(Float(1.5)));
    assert_eq!(decode(&[0xfa, 0x47, 0xc3, 0x50, 0x00]), Ok(Float(1e5)));
}

#[test]
fn strings_and_containers() {
    assert_eq!(decode(b"\x7f\x62st\x64ream\xff"), Ok(Text("stream".into())));
    assert_eq!(decode(b"\x9f\xf5\xf6\xff"), Ok(Array(vec![Bool(true), Null])));
    assert_eq!(decode(b"\xa1\x01\x40"), Ok(Map(vec![(Integer(1), Bytes(vec![]))])));
}

#[test]
fn tags() {
    assert_eq!(decode(b"\xc2\x49\x01\0\0\0\0\0\0\0\0"), Ok(Integer(1 << 64)));
    assert_eq!(decode(b"\xc4\x82\x02\x03"), Ok(Float(300.0)));
    assert_eq!(decode(b"\xc1\x00"), Ok(Tagged(1, Box::new(Integer(0)))));
    assert_eq!(decode(b"\xd9\x9f\xc4\x47\xa7\x23\xe2\xaa\x01\x18\x2a"), Ok(Integer(42)));
}

#[test]
fn errors() {
    assert_eq!(decode(b"\x65ab"), Err(Error::Truncated));
    assert_eq!(decode(b"\x01\x02"), Err(Error::Trailing));
    assert_eq!(decode(b"\x61\x80"), Err(Error::BadText));
    assert_eq!(decode(b"\xd8\x25\x41x"), Err(Error::BadTag(37)));
    assert_eq!(decode(b"\xd9\x9f\xc4\x46\0\0\0\0\x01\x00"), Err(Error::BadChecksum));
}

#[test]
fn files() {
    assert!(matches!(decode(include_bytes!("data/device.cbor")), Ok(Map(_))));
    assert!(matches!(decode(include_bytes!("data/readings.cbor")), Ok(Array(_))));
}
