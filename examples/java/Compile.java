// java -cp jna.jar -Djna.library.path=LIB_FOLDER Compile.java MODEL NPU OUTPUT
import com.sun.jna.IntegerType;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

public class Compile {
  public static class Size extends IntegerType {
    public Size() {
      this(0);
    }

    public Size(long value) {
      super(Native.SIZE_T_SIZE, value, true);
    }
  }

  public interface Markeb extends Library {
    String markeb_error_message(Pointer error);
    void markeb_error_free(Pointer error);
    Pointer markeb_model_load(byte[] data, Size size, PointerByReference out);
    void markeb_model_free(Pointer model);
    Pointer markeb_config_create(String npu, PointerByReference out);
    Pointer markeb_config_set(Pointer config, String key, String value);
    void markeb_config_free(Pointer config);
    Pointer markeb_compile(Pointer model, Pointer config, Pointer hooks, PointerByReference out);
    Pointer markeb_program_artifact(Pointer program, String name, PointerByReference out);
    void markeb_program_free(Pointer program);
    Pointer markeb_blob_data(Pointer blob);
    Size markeb_blob_size(Pointer blob);
    void markeb_blob_free(Pointer blob);
  }

  static final Markeb C = Native.load("markeb", Markeb.class, Map.of(Library.OPTION_STRING_ENCODING, "UTF-8"));

  static void check(Pointer error) throws IOException {
    if (error == null) return;
    String message = C.markeb_error_message(error);
    C.markeb_error_free(error);
    throw new IOException(message);
  }

  static byte[] compile(byte[] source, String npu) throws IOException {
    var model = new PointerByReference();
    var config = new PointerByReference();
    var program = new PointerByReference();
    var blob = new PointerByReference();
    try {
      check(C.markeb_model_load(source, new Size(source.length), model));
      check(C.markeb_config_create(npu, config));
      check(C.markeb_config_set(config.getValue(), "optimise", "Size"));
      check(C.markeb_compile(model.getValue(), config.getValue(), null, program));
      check(C.markeb_program_artifact(program.getValue(), "model.tflite", blob));
      return C.markeb_blob_data(blob.getValue()).getByteArray(0, C.markeb_blob_size(blob.getValue()).intValue());
    } finally {
      // Freeing null does nothing, and any order will do.
      C.markeb_model_free(model.getValue());
      C.markeb_config_free(config.getValue());
      C.markeb_program_free(program.getValue());
      C.markeb_blob_free(blob.getValue());
    }
  }

  public static void main(String[] args) {
    if (args.length != 3) {
      System.err.println("usage: Compile MODEL NPU OUTPUT");
      System.exit(2);
    }
    try {
      Files.write(Path.of(args[2]), compile(Files.readAllBytes(Path.of(args[0])), args[1]));
    } catch (IOException error) {
      System.err.println("error: " + error.getMessage());
      System.exit(1);
    }
  }
}
