// rustc --edition 2021 compile.rs -L LIB_FOLDER && ./compile MODEL NPU OUTPUT
use std::error::Error;
use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_void};
use std::{env, fs, process, ptr, slice};

type Raw = *mut c_void;
type Outcome<T> = Result<T, Box<dyn Error>>;

#[link(name = "markeb")]
extern "C" {
    fn markeb_error_message(error: Raw) -> *const c_char;
    fn markeb_error_free(error: Raw);
    fn markeb_model_load(data: *const u8, size: usize, out: *mut Raw) -> Raw;
    fn markeb_model_free(model: Raw);
    fn markeb_config_create(npu: *const c_char, out: *mut Raw) -> Raw;
    fn markeb_config_set(config: Raw, key: *const c_char, value: *const c_char) -> Raw;
    fn markeb_config_free(config: Raw);
    fn markeb_compile(model: Raw, config: Raw, hooks: *const c_void, out: *mut Raw) -> Raw;
    fn markeb_program_artifact(program: Raw, name: *const c_char, out: *mut Raw) -> Raw;
    fn markeb_program_free(program: Raw);
    fn markeb_blob_data(blob: Raw) -> *const u8;
    fn markeb_blob_size(blob: Raw) -> usize;
    fn markeb_blob_free(blob: Raw);
}

/// A handle, and the function that frees it.
struct Owned(Raw, unsafe extern "C" fn(Raw));

impl Drop for Owned {
    fn drop(&mut self) {
        unsafe { (self.1)(self.0) }
    }
}

fn check(error: Raw) -> Outcome<()> {
    if error.is_null() {
        return Ok(());
    }
    let error = Owned(error, markeb_error_free);
    let message = unsafe { CStr::from_ptr(markeb_error_message(error.0)) };
    Err(message.to_string_lossy().into())
}

fn make(free: unsafe extern "C" fn(Raw), maker: impl FnOnce(*mut Raw) -> Raw) -> Outcome<Owned> {
    let mut handle = Owned(ptr::null_mut(), free);
    check(maker(&mut handle.0))?;
    Ok(handle)
}

fn compile(source: &[u8], npu: &str) -> Outcome<Vec<u8>> {
    let npu = CString::new(npu)?;
    let (key, value, name) = (CString::new("optimise")?, CString::new("Size")?, CString::new("model.tflite")?);
    unsafe {
        let model = make(markeb_model_free, |out| markeb_model_load(source.as_ptr(), source.len(), out))?;
        let config = make(markeb_config_free, |out| markeb_config_create(npu.as_ptr(), out))?;
        check(markeb_config_set(config.0, key.as_ptr(), value.as_ptr()))?;
        let program = make(markeb_program_free, |out| markeb_compile(model.0, config.0, ptr::null(), out))?;
        let blob = make(markeb_blob_free, |out| markeb_program_artifact(program.0, name.as_ptr(), out))?;
        Ok(slice::from_raw_parts(markeb_blob_data(blob.0), markeb_blob_size(blob.0)).to_vec())
    }
}

fn run(arguments: &[String]) -> Outcome<()> {
    match arguments {
        [model, npu, output] => Ok(fs::write(output, compile(&fs::read(model)?, npu)?)?),
        _ => Err("usage: compile MODEL NPU OUTPUT".into()),
    }
}

fn main() {
    if let Err(error) = run(&env::args().skip(1).collect::<Vec<_>>()) {
        eprintln!("error: {error}");
        process::exit(1);
    }
}
