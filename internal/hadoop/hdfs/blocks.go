package hdfs

import (
	"context"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"heddle/internal/rest"
)

const maxConcurrentBlockLookups = 8

// Block is one HDFS block and the DataNodes that store its replicas.
type Block struct {
	File   string   `json:"file"`
	Offset int64    `json:"offset"`
	Length int64    `json:"length"`
	Hosts  []string `json:"hosts"`
}

// AddBlocksByHost sets blocksByHost[host], for each of hosts, to the blocks under root with a replica on that host. It does nothing if root does not exist.
func (c *Client) AddBlocksByHost(ctx context.Context, blocksByHost map[string][]Block, root string, hosts []string) error {
	if len(hosts) == 0 {
		return nil
	}
	blocks, err := c.ListBlocks(ctx, root)
	if rest.IsNotFound(err) {
		return nil
	}
	byHost := map[string][]Block{}
	for _, block := range blocks {
		for _, host := range block.Hosts {
			byHost[host] = append(byHost[host], block)
		}
	}
	for _, host := range hosts {
		blocksByHost[host] = append([]Block{}, byHost[host]...)
	}
	return err
}

// ListBlocks returns the blocks of root, or of every file under root if it is a directory, sorted by file name.
func (c *Client) ListBlocks(ctx context.Context, root string) ([]Block, error) {
	files, err := c.listFilesRecursively(ctx, root)
	if err != nil {
		return nil, err
	}
	blocks, err := c.ListBlocksPerFile(ctx, files)
	return slices.Concat(blocks...), err
}

func (c *Client) listFilesRecursively(ctx context.Context, root string) (files []string, err error) {
	var listing struct {
		FileStatuses struct {
			FileStatus []struct{ PathSuffix, Type string }
		}
	}
	if err := c.getWebHDFS(ctx, root, "LISTSTATUS", &listing); err != nil {
		return nil, err
	}
	for _, entry := range listing.FileStatuses.FileStatus {
		found := []string{path.Join(root, entry.PathSuffix)}
		if entry.Type == "DIRECTORY" {
			if found, err = c.listFilesRecursively(ctx, found[0]); err != nil {
				return nil, err
			}
		}
		files = append(files, found...)
	}
	return files, nil
}

// ListBlocksPerFile returns the blocks of each file, indexed like files.
func (c *Client) ListBlocksPerFile(ctx context.Context, files []string) ([][]Block, error) {
	blocks := make([][]Block, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentBlockLookups)
	for i, file := range files {
		group.Go(func() (err error) {
			blocks[i], err = c.ListFileBlocks(ctx, file)
			return err
		})
	}
	return blocks, group.Wait()
}

// ListFileBlocks returns the blocks of file.
func (c *Client) ListFileBlocks(ctx context.Context, file string) ([]Block, error) {
	var reply struct {
		BlockLocations struct{ BlockLocation []Block }
	}
	err := c.getWebHDFS(ctx, file, "GETFILEBLOCKLOCATIONS", &reply)
	blocks := reply.BlockLocations.BlockLocation
	for i := range blocks {
		blocks[i].File = file
	}
	return blocks, err
}
