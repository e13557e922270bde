fn main() {
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        // The host makes the memory, and so sets a maximum that no code in here can pass.
        println!("cargo::rustc-link-arg-cdylib=--import-memory");
        // Room for QuickJS's own limit, and for the frames between two of its checks.
        println!("cargo::rustc-link-arg-cdylib=-zstack-size=393216");
    }
}
