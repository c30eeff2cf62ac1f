"""Sets Keystone up on SQLite in a new directory, with one user and Swift in its catalog, and serves it.

Usage: keystone.py DIR URL SWIFT_URL PROJECT USER PASSWORD
"""
import os
import subprocess
import sys
from urllib.parse import urlparse
from wsgiref.simple_server import make_server

from keystone.common.provider_api import ProviderAPIs
from keystone.server.wsgi import initialize_public_application

directory, url, swift_url, project, user, password = sys.argv[1:]
# Keystone would take the arguments for its own.
del sys.argv[1:]
REGION = "RegionOne"

os.makedirs(directory)
os.environ["OS_KEYSTONE_CONFIG_DIR"] = directory
settings = os.path.join(directory, "keystone.conf")
with open(settings, "w") as file:
    file.write(f"[database]\nconnection = sqlite:///{directory}/keystone.db\n[identity]\npassword_hash_rounds = 4\n")
    for section in "fernet_tokens", "fernet_receipts", "credential":
        file.write(f"[{section}]\nkey_repository = {directory}/{section}\n")


def manage(*arguments):
    program = "from keystone.cmd.manage import main; main()"
    subprocess.run([sys.executable, "-S", "-c", program, "--config-file", settings, *arguments], check=True)


manage("db_sync")
manage("fernet_setup", "--keystone-user", "root", "--keystone-group", "root")
manage("bootstrap", "--bootstrap-project-name", project, "--bootstrap-username", user, "--bootstrap-password", password,
       "--bootstrap-region-id", REGION, "--bootstrap-public-url", url, "--bootstrap-internal-url", url)

application = initialize_public_application()
catalog = ProviderAPIs.catalog_api
catalog.create_service("swift", {"id": "swift", "type": "object-store", "name": "swift", "enabled": True})
catalog.create_endpoint("swift", {
    "id": "swift", "service_id": "swift", "region_id": REGION, "interface": "public", "enabled": True,
    "url": swift_url + "/v1/KEY_$(project_id)s",
})
make_server("", urlparse(url).port, application).serve_forever()
