import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Collectors;
import javassist.ClassPool;
import javassist.CtClass;

/**
 * Writes a small jar that stands for the libraries in the folder `lib` beside it.
 *
 * <p>It also holds two of Beam's classes, changed to suit a cluster on one machine. Beam's servers
 * would listen on every interface and run the code of anyone who connects, and each job would
 * upload 170 MB or more of libraries that the cluster already has. No option prevents either.
 *
 * <p>Arguments: the jar's path, and its main class.
 */
public class JobServerJar {
  static final String SERVERS =
      "org.apache.beam.vendor.grpc.v1p69p0.io.grpc.netty.NettyServerBuilder";
  static final String UPLOADS = "org.apache.beam.sdk.util.construction.resources.PipelineResources";

  public static void main(String[] arguments) throws Exception {
    Path jar = Path.of(arguments[0]);
    Manifest manifest = new Manifest();
    Attributes attributes = manifest.getMainAttributes();
    attributes.put(Attributes.Name.MANIFEST_VERSION, "1.0");
    attributes.put(Attributes.Name.MAIN_CLASS, arguments[1]);
    attributes.put(Attributes.Name.CLASS_PATH, classPath(jar.resolveSibling("lib")));
    attributes.putValue("Add-Opens", "java.base/java.lang java.base/java.util");

    String onLoopback = "return forAddress(new java.net.InetSocketAddress(\"127.0.0.1\", $1));";
    CtClass servers = ClassPool.getDefault().get(SERVERS);
    servers.getDeclaredMethod("forPort", new CtClass[] {CtClass.intType}).setBody(onLoopback);
    CtClass uploads = ClassPool.getDefault().get(UPLOADS);
    String nothing = "return new java.util.ArrayList();";
    uploads.getDeclaredMethod("detectClassPathResourcesToStage").setBody(nothing);

    try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar), manifest)) {
      for (CtClass changed : List.of(servers, uploads)) {
        out.putNextEntry(new JarEntry(changed.getName().replace('.', '/') + ".class"));
        out.write(changed.toBytecode());
      }
    }
  }

  static String classPath(Path lib) throws IOException {
    try (var files = Files.list(lib)) {
      var names = files.map(file -> "lib/" + file.getFileName());
      return names.sorted().collect(Collectors.joining(" "));
    }
  }
}
