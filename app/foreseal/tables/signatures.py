"""Tells formats apart by their first bytes, since a file's name proves nothing."""

import re

from foreseal.schema.errors import BadData

ZIP = b"PK\x03\x04"

_READ = {
    "xlsx": re.escape(ZIP),  # Any other archive has been unpacked or refused.
    "parquet": rb"PAR1\x15|PAR1.*PAR1\Z",  # Text could begin with a column named PAR1.
    "sas": rb"HEADER RECORD\*{7}LIB|\0{12}\xc2\xea\x81\x60",
    "spss": rb"\$FL[23]@\(#\)",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\0\x01]",
}
_AS_CSV = "export the table as CSV or Parquet"
_UNPACK = "unpack it, and upload the table itself or compress it with gzip or zip"
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook (xls), or one with a password; save it as xlsx, without a password",
    rb"ARROW1\0|FEA1\0": f"an Arrow or Feather file; {_AS_CSV}",
    rb"RD[ABX][23]\n|[ABX]\n\0\0\0": f"an R data file (rds or RData); {_AS_CSV}",
    rb"\x80[\x02-\x05]": f"a Python pickle, which is never loaded; {_AS_CSV}",
    rb"\x93NUMPY": f"a NumPy array; {_AS_CSV}",
    rb"\x89HDF\r\n": f"an HDF5 file; {_AS_CSV}",
    rb"MATLAB [0-9.]+ MAT-file": f"a MATLAB file; {_AS_CSV}",
    rb"Obj\x01": f"an Avro file; {_AS_CSV}",
    rb"ORC[\0-\x08\x0b-\x1f]": f"an ORC file; {_AS_CSV}",
    rb"PARE.*PARE\Z": "an encrypted Parquet file; write it again without encryption",
    rb"SQLite format 3\0": f"an SQLite database; {_AS_CSV}",
    rb".{8}DUCK[\0-\xff]\0": f"a DuckDB database; {_AS_CSV}",
    rb"\0\x01\0\0Standard (?:Jet|ACE)": f"an Access database; {_AS_CSV}",
    rb"\*\*COMPRESSED\*\*": "a SAS file from PROC CPORT; upload the sas7bdat file, or one from the XPORT engine",
    rb".{40}ASCII SPSS PORT FILE": "an SPSS portable file; save it as sav",
    rb"%PDF-": f"a PDF document; {_AS_CSV} from its source",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|.{128}DICM\x02\0": f"an image; {_AS_CSV} from its source",
    rb"7z\xbc\xaf": f"a 7-Zip archive; {_UNPACK}",
    rb"Rar!\x1a": f"a RAR archive; {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard; {_UNPACK}",
    rb".{257}ustar[\0 ]": f"a tar archive; {_UNPACK}",
    rb"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\0": f"compressed twice; {_UNPACK}",
}


def binary_kind(content: bytes) -> str | None:
    """The format, or None for what may be text. A format that is known but not read is refused by name."""
    for kind, signature in _READ.items():
        if re.match(signature, content, re.DOTALL):
            return kind
    for signature, description in _REFUSED.items():
        if re.match(signature, content, re.DOTALL):
            raise BadData(f"it is {description}")
    return None


def text_kind(text: bytes) -> str:
    """`json` or `text`, for a file that is now in UTF-8."""
    if re.match(rb"\s*<(?:\?xml|!doctype|html|table)\b", text, re.IGNORECASE):
        raise BadData("it is HTML or XML; open it in a spreadsheet, and save it as xlsx or CSV")
    return "json" if re.match(rb'\s*(?:\[\s*)?\{\s*"', text) else "text"
