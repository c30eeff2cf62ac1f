---
dependencies: [{role: site}]
